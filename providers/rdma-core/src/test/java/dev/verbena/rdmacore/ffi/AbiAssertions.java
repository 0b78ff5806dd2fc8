package dev.verbena.rdmacore.ffi;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Locale;

/** Prints a C file that compiles only if each size, offset and constant of this binding is that of the installed headers. */
final class AbiAssertions {
    private static final List<String> HEADERS = List.of(
            "dlfcn.h",
            "errno.h",
            "fcntl.h",
            "poll.h",
            "stddef.h",
            "sys/resource.h",
            "infiniband/verbs.h",
            "rdma/rdma_cma.h");

    private AbiAssertions() {}

    static void main() throws IllegalAccessException {
        HEADERS.forEach(header -> IO.println("#include <" + header + ">"));
        for (Field constant : Constants.class.getDeclaredFields()) {
            print(constant.getName(), constant.getInt(null));
        }
        for (Class<?> library : List.of(VerbsStructs.class, CmStructs.class)) {
            for (Class<?> structure : library.getDeclaredClasses()) {
                printStructure(structure);
            }
        }
    }

    private static void printStructure(Class<?> structure) throws IllegalAccessException {
        String type =
                "struct " + requireNonNull(structure.getAnnotation(CName.class)).value();
        for (Field field : structure.getDeclaredFields()) {
            if (field.get(null) instanceof StructMember member) {
                CName named = field.getAnnotation(CName.class);
                String name = named != null ? named.value() : field.getName().toLowerCase(Locale.ROOT);
                print("offsetof(" + type + ", " + name + ")", member.offset());
                print("sizeof(((" + type + " *) 0)->" + name + ")", sizeOf(member));
            } else {
                print("sizeof(" + type + ")", field.getLong(null));
            }
        }
    }

    private static long sizeOf(StructMember member) {
        return switch (member) {
            case StructMember.U8 _ -> Byte.BYTES;
            case StructMember.U16 _ -> Short.BYTES;
            case StructMember.U32 _ -> Integer.BYTES;
            case StructMember.U64 _ -> Long.BYTES;
            case StructMember.Part part -> part.size();
        };
    }

    private static void print(String expression, long value) {
        IO.println("_Static_assert(%s == %d, \"Verbena has %2$d for %1$s\");".formatted(expression, value));
    }
}
