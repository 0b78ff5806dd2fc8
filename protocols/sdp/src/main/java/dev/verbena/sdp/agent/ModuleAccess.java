package dev.verbena.sdp.agent;

import dev.verbena.sdp.jdk.AgentRouter;
import dev.verbena.sdp.jdk.Notices;
import dev.verbena.sdp.stream.ProcessExit;
import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Does what {@code --add-exports}, {@code --add-modules} and {@code --enable-native-access} would, so that the user needs none of them. */
final class ModuleAccess {
    private static final String MODULE_SYSTEM = "jdk.internal.module";
    private static final Module SELF = ModuleAccess.class.getModule();
    private static final Module CLASS_PATH = ClassLoader.getSystemClassLoader().getUnnamedModule();

    /** The modules that use the system directly. */
    private static final List<String> NATIVE_USERS = List.of(
            "dev.verbena.core", "dev.verbena.common", "dev.verbena.soft", "dev.verbena.rdmacore", "dev.verbena.sdp");

    private ModuleAccess() {}

    /** @throws IllegalStateException if the runtime lacks a module */
    static void grant(Instrumentation instrumentation) {
        Set<Module> self = Set.of(SELF);
        instrumentation.redefineModule(
                Object.class.getModule(),
                Set.of(),
                Map.of(AgentRouter.INTERNALS, self, ProcessExit.INTERNALS, self, MODULE_SYSTEM, self),
                Map.of(AgentRouter.SOCKETS, self),
                Set.of(),
                Map.of());
        // A modular program may have resolved some of Verbena's modules, while the others are on the class path.
        for (Module module : namedModules(List.of("dev.verbena.common", "dev.verbena.soft"))) {
            Map<String, Set<Module>> exports = new HashMap<>();
            for (String name : module.getPackages()) {
                exports.put(name, Set.of(CLASS_PATH));
            }
            instrumentation.redefineModule(module, Set.of(), exports, Map.of(), Set.of(), Map.of());
        }
        load("jdk.net");
    }

    /** The JVM of a modular program has only the modules that the program requires. */
    private static void load(String name) {
        try {
            if (ModuleLayer.boot().findModule(name).isEmpty()) {
                Object module = Class.forName(MODULE_SYSTEM + ".Modules")
                        .getMethod("loadModule", String.class)
                        .invoke(null, name);
                // The JVM trusts its own modules with native code only if it has loaded them at its start.
                enableNativeAccess((Module) module);
            }
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("the agent needs the module " + name + ", which this runtime lacks", e);
        }
    }

    /**
     * The JVM has one switch for all of the class path, so the program's own classes get native access too. A user who has forbidden that
     * by {@code --illegal-native-access=deny} is told what to add instead.
     */
    static void enableNativeAccess() {
        try {
            for (Module module : namedModules(NATIVE_USERS)) {
                enableNativeAccess(module);
            }
            if (CLASS_PATH.isNativeAccessEnabled() || !isOnTheClassPath()) {
                return;
            }
            if (isDenied()) {
                Notices.once("--illegal-native-access=deny keeps shared memory and adapters off;"
                        + " add --enable-native-access=ALL-UNNAMED to use them");
            } else {
                Class.forName(MODULE_SYSTEM + ".Modules")
                        .getMethod("addEnableNativeAccessToAllUnnamed")
                        .invoke(null);
            }
        } catch (ReflectiveOperationException e) {
            Notices.once("the agent cannot enable native access on this JDK, so shared memory and adapters need"
                    + " --enable-native-access: " + e);
        }
    }

    private static void enableNativeAccess(Module named) throws ReflectiveOperationException {
        Object access = Class.forName(ProcessExit.INTERNALS + ".SharedSecrets")
                .getMethod("getJavaLangAccess")
                .invoke(null);
        Class.forName(ProcessExit.INTERNALS + ".JavaLangAccess")
                .getMethod("addEnableNativeAccess", Module.class)
                .invoke(access, named);
    }

    /** This module requires all that use the system directly, but for the provider of adapters. */
    private static boolean isOnTheClassPath() {
        return !SELF.isNamed()
                || ("native".equals(System.getProperty("verbena.provider"))
                        && ModuleLayer.boot().findModule("dev.verbena.rdmacore").isEmpty());
    }

    private static boolean isDenied() throws ReflectiveOperationException {
        Object mode = Class.forName(MODULE_SYSTEM + ".ModuleBootstrap")
                .getMethod("illegalNativeAccess")
                .invoke(null);
        return String.valueOf(mode).equals("DENY");
    }

    private static List<Module> namedModules(List<String> names) {
        List<Module> modules = new ArrayList<>();
        for (String name : names) {
            ModuleLayer.boot().findModule(name).ifPresent(modules::add);
        }
        return modules;
    }
}
