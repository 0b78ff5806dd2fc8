package dev.verbena.common;

import java.nio.file.Path;
import java.util.Map;

/** Where the servers keep their state unless they are told. Every later release must look in the same place. */
public final class StateHome {
    private StateHome() {}

    /** Follows the XDG Base Directory Specification. The path is not absolute for a user who has no home. */
    public static Path of(Map<String, String> environment) {
        String named = environment.getOrDefault("XDG_STATE_HOME", "");
        String home = environment.getOrDefault("HOME", "");
        return (named.startsWith("/")
                        ? Path.of(named)
                        : Path.of(home.startsWith("/") ? home : System.getProperty("user.home"), ".local", "state"))
                .resolve("verbena");
    }
}
