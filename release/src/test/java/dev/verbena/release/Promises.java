package dev.verbena.release;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.GenericDeclaration;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Puts what a class promises into lines, so that a break removes a line or adds a demand. */
final class Promises {
    /** Starts a line whose arrival breaks somebody: an implementer, or a command that lacks it. */
    static final String DEMAND = "needs ";

    private final List<String> facts = new ArrayList<>();
    private final boolean isOpen;

    private Promises(Class<?> type) {
        isOpen = !Modifier.isFinal(type.getModifiers()) && !type.isSealed();
        facts.add((type.isInterface() ? "interface" : "class") + boundsOf(type));
        if (isOpen) {
            facts.add("can be extended");
            Stream.of(type.getMethods()).forEach(this::addDemand);
        }
        if (type.isRecord()) {
            facts.add(Stream.of(type.getRecordComponents())
                    .map(RecordComponent::getName)
                    .collect(Collectors.joining(", ", "record of ", "")));
        }
        for (Class<?> level = type;
                level != null && level.getName().startsWith("dev.");
                level = level.getSuperclass()) {
            Stream.concat(Stream.ofNullable(level.getGenericSuperclass()), Stream.of(level.getGenericInterfaces()))
                    .filter(parent ->
                            !(parent instanceof Class<?> plain) || (isExported(plain) && plain != Object.class))
                    .forEach(parent -> facts.add("is " + nameOf(parent)));
            Stream.of(level.getDeclaredFields()).filter(Promises::isPromised).forEach(this::add);
            Stream.of(level.getDeclaredMethods())
                    .filter(method -> isPromised(method) && !method.getName().matches("toString|hashCode"))
                    .forEach(this::add);
        }
        String making = Modifier.isAbstract(type.getModifiers()) ? "super" : "new";
        Stream.of(type.getDeclaredConstructors())
                .filter(Promises::isPromised)
                .forEach(constructor -> facts.add(accessOf(constructor) + making + parametersOf(constructor)));
    }

    static Stream<String> of(Class<?> type) {
        String name = nameOf(type);
        return Stream.concat(Stream.of(name), new Promises(type).facts.stream().map(fact -> name + ": " + fact));
    }

    static boolean isExported(Class<?> type) {
        return type == null || (isVisible(type.getModifiers()) && isExported(type.getEnclosingClass()));
    }

    private void add(Field field) {
        boolean isFinal = Modifier.isFinal(field.getModifiers());
        boolean isCopiedByCompilers = isFinal
                && Modifier.isStatic(field.getModifiers())
                && (field.getType().isPrimitive() || field.getType() == String.class);
        facts.add(accessOf(field)
                + (isFinal ? "" : "variable ")
                + nameOf(field.getGenericType())
                + ' '
                + field.getName()
                + (isCopiedByCompilers && field.trySetAccessible()
                        ? " = " + assertDoesNotThrow(() -> field.get(null))
                        : ""));
    }

    private void add(Method method) {
        Object fallback = method.getDefaultValue();
        facts.add(signatureOf(method)
                + (fallback == null ? "" : " default " + Arrays.deepToString(new Object[] {fallback})));
        addDemand(method);
        if (isOpen && Modifier.isFinal(method.getModifiers())) {
            facts.add(DEMAND + "no override of " + signatureOf(method));
        }
    }

    private void addDemand(Method method) {
        if (isOpen && Modifier.isAbstract(method.getModifiers()) && method.getDefaultValue() == null) {
            facts.add(DEMAND + signatureOf(method));
        }
    }

    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }

    private static boolean isPromised(Member member) {
        return isVisible(member.getModifiers()) && !member.isSynthetic();
    }

    private static String accessOf(Member member) {
        return (Modifier.isProtected(member.getModifiers()) ? "protected " : "")
                + (Modifier.isStatic(member.getModifiers()) ? "static " : "");
    }

    private static String signatureOf(Method method) {
        return accessOf(method)
                + nameOf(method.getGenericReturnType())
                + ' '
                + method.getName()
                + boundsOf(method)
                + parametersOf(method);
    }

    private static String boundsOf(GenericDeclaration declaration) {
        return Stream.of(declaration.getTypeParameters())
                .map(variable -> Stream.of(variable.getBounds())
                        .map(Promises::nameOf)
                        .collect(Collectors.joining(" & ", "<" + variable + " extends ", ">")))
                .collect(Collectors.joining());
    }

    private static String parametersOf(Executable call) {
        return Stream.of(call.getGenericParameterTypes())
                        .map(Promises::nameOf)
                        .collect(Collectors.joining(", ", "(", call.isVarArgs() ? "...)" : ")"))
                + Stream.of(call.getExceptionTypes())
                        .map(thrown -> " throws " + nameOf(thrown))
                        .collect(Collectors.joining());
    }

    private static String nameOf(Type type) {
        return type.getTypeName().replaceAll("\\b(dev\\.verbena|java\\.lang)\\.", "");
    }
}
