package dev.verbena.sdp.premain;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import java.util.jar.JarFile;
import org.jspecify.annotations.Nullable;

/**
 * Gives the system class loader those of Verbena's jars that the agent needs and the program does not have. There is then one copy of
 * Verbena, which the agent and the program share. No other jar is added.
 *
 * <p>A {@code Class-Path} in the manifest could not find the jars in a Maven repository, and javac would warn each user of the library of
 * its missing entries.
 *
 * <p>{@code Premain} calls this before any other class of ours is known to be of this build, so it uses none.
 */
final class Libraries {
    private static final List<Library> NEEDED = List.of(
            new Library("sdp", "sdp/agent/SdpAgent", "sdp/agent/ModuleAccess"),
            new Library("core", "Verbena", "Worker"),
            new Library("common", "common/Log", "common/Endpoint"),
            new Library("soft", "soft/SoftDevice", "soft/SoftWorker"));

    private Libraries() {}

    /** @throws IllegalStateException with nothing added, if a jar is missing, or is of another version or an earlier build */
    static void addMissing(Instrumentation instrumentation) {
        try {
            for (File jar : findMissing()) {
                try (JarFile file = new JarFile(jar, false)) {
                    instrumentation.appendToSystemClassLoaderSearch(file);
                }
            }
        } catch (IOException | URISyntaxException e) {
            throw new IllegalStateException("the agent cannot read Verbena's jars: " + e, e);
        }
    }

    private static List<File> findMissing() throws IOException, URISyntaxException {
        String version = versionOf("sdp");
        List<File> folders = agentFolders();
        List<Library> wanted = new ArrayList<>(NEEDED);
        Library provider = chosenProvider();
        if (provider != null) {
            wanted.add(provider);
        }
        List<File> missing = new ArrayList<>();
        for (Library library : wanted) {
            String place = placeOf(library.someClass);
            if (place != null) {
                String other = versionOf(library.name);
                if (version != null && other != null && !other.equals(version)) {
                    throw new IllegalStateException("the program has its own verbena-" + library.name + " " + other
                            + ", and the agent is " + version + "; use one version for both");
                }
                if (!place.equals(placeOf(library.newerClass))) {
                    throw new IllegalStateException("the program has its own verbena-" + library.name
                            + ", which is an earlier build than the agent; use one build for both");
                }
                continue;
            }
            File jar = version == null ? null : find(library.name, version, folders);
            if (jar != null) {
                requireThisBuild(jar, library);
                missing.add(jar);
            } else if (NEEDED.contains(library)) {
                // A missing provider is reported when the device opens, since the program may yet choose another.
                throw new IllegalStateException("verbena-" + library.name + "-" + version
                        + ".jar is not beside the agent's jar; copy all verbena-*.jar together, or use verbena-agent-"
                        + version + ".jar, which needs no other");
            }
        }
        return missing;
    }

    /** Returns what identifies the jar or folder from which a class would be loaded. */
    private static @Nullable String placeOf(String className) {
        URL url = ClassLoader.getSystemResource(entryOf(className));
        return url == null ? null : url.toString().replace(entryOf(className), "");
    }

    private static void requireThisBuild(File jar, Library library) throws IOException {
        try (JarFile file = new JarFile(jar, false)) {
            if (file.getEntry(entryOf(library.newerClass)) == null) {
                throw new IllegalStateException(jar + " is an earlier build than the agent; use one build for both");
            }
        }
    }

    private static String entryOf(String className) {
        return "dev/verbena/" + className + ".class";
    }

    private static @Nullable Library chosenProvider() {
        return switch (System.getProperty("verbena.provider", "iwarp")) {
            case "iwarp" -> new Library("iwarp", "iwarp/IwarpProvider", "iwarp/IwarpWorker");
            case "roce" -> new Library("roce", "roce/RoceProvider", "roce/PacketDispatcher");
            case "native" -> new Library("rdma-core", "rdmacore/NativeProvider", "rdmacore/CmId");
            default -> null;
        };
    }

    /** Looks beside the agent's jar, and where a Maven repository would keep it. */
    private static @Nullable File find(String name, String version, List<File> folders) {
        String jar = "verbena-" + name + "-" + version + ".jar";
        for (File folder : folders) {
            for (String path : List.of(jar, "../../verbena-" + name + "/" + version + "/" + jar)) {
                File file = new File(folder, path);
                if (file.isFile()) {
                    return file;
                }
            }
        }
        return null;
    }

    /** There are two if the program has its own copy of this jar, from which the JVM has then loaded the agent. */
    private static List<File> agentFolders() throws IOException, URISyntaxException {
        List<File> folders = new ArrayList<>();
        for (URL copy : Collections.list(ClassLoader.getSystemResources(mavenProperties("sdp")))) {
            if (copy.openConnection() instanceof JarURLConnection jar
                    && jar.getJarFileURL().getProtocol().equals("file")) {
                folders.add(new File(jar.getJarFileURL().toURI()).getParentFile());
            }
        }
        return folders;
    }

    /** Returns null for classes that are not in their jar. */
    private static @Nullable String versionOf(String name) throws IOException {
        try (InputStream in = ClassLoader.getSystemResourceAsStream(mavenProperties(name))) {
            if (in == null) {
                return null;
            }
            Properties properties = new Properties();
            properties.load(in);
            return properties.getProperty("version");
        }
    }

    private static String mavenProperties(String name) {
        return "META-INF/maven/dev.verbena/verbena-" + name + "/pom.properties";
    }

    /**
     * Builds that do not fit each other can have the same version, and a program's fat jar may not say which it has.
     *
     * @param someClass one that every build has
     * @param newerClass one that the builds lack which are too early for this agent
     */
    private record Library(String name, String someClass, String newerClass) {}
}
