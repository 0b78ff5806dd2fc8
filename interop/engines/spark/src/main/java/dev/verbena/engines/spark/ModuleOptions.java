package dev.verbena.engines.spark;

import org.apache.spark.launcher.JavaModuleOptions;

/** Prints the JVM options that Spark's own scripts give to its processes. */
final class ModuleOptions {
    private ModuleOptions() {}

    static void main() {
        IO.println(JavaModuleOptions.defaultModuleOptions());
    }
}
