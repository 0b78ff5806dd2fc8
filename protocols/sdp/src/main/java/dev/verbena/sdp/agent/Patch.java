package dev.verbena.sdp.agent;

import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassHierarchyResolver;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.MethodModel;
import java.lang.classfile.instruction.ReturnInstruction;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A change to some methods of a class. It adds no member, so it also suits a class that is loaded.
 *
 * @param signature how the name and the descriptor of those methods start, such as {@code <init>(}
 */
record Patch(String signature, CodeTransform change) implements Predicate<MethodModel> {
    /** Runs some code before the method's own. */
    static Patch before(String signature, Consumer<CodeBuilder> prefix) {
        return new Patch(signature, new CodeTransform() {
            @Override
            public void atStart(CodeBuilder code) {
                prefix.accept(code);
            }

            @Override
            public void accept(CodeBuilder code, CodeElement element) {
                code.with(element);
            }
        });
    }

    /** Passes a string and the method's result to a hook, and returns the hook's result in its place. */
    static Patch filterResult(String signature, Hook hook, String argument) {
        return new Patch(signature, (code, element) -> {
            if (element instanceof ReturnInstruction returns) {
                int result = code.allocateLocal(returns.typeKind());
                code.storeLocal(returns.typeKind(), result);
                hook.emitCall(hook.emitLoad(code).loadConstant(argument).loadLocal(returns.typeKind(), result));
            }
            code.with(element);
        });
    }

    @Override
    public boolean test(MethodModel method) {
        return method.code().isPresent()
                && (method.methodName().stringValue() + method.methodType().stringValue()).startsWith(signature);
    }

    /**
     * Returns the changed class file.
     *
     * @param loader that of the class, or null for the JDK's
     * @throws IllegalArgumentException if the class has no such method, or cannot be read
     */
    byte[] applyTo(byte[] bytes, @Nullable ClassLoader loader) {
        // Stack maps need the supertypes of the program's classes, which must not be loaded for that.
        ClassFile files = loader == null
                ? ClassFile.of()
                : ClassFile.of(
                        ClassFile.ClassHierarchyResolverOption.of(ClassHierarchyResolver.ofResourceParsing(loader)
                                .orElse(ClassHierarchyResolver.defaultResolver())));
        ClassModel model = files.parse(bytes);
        for (MethodModel method : model.methods()) {
            if (test(method)) {
                return files.transformClass(model, ClassTransform.transformingMethodBodies(this, change));
            }
        }
        throw new IllegalArgumentException("it has no method " + signature);
    }
}
