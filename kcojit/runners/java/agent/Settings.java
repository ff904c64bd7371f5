package kcojit.agent;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What kcojit put into the run's folder before it started the command. */
public final class Settings {
    private static final Map<String, String> VALUES = new HashMap<>();
    private static File folder;

    private Settings() {}

    static void load(File runFolder) throws IOException {
        folder = runFolder;
        for (String entry : list("settings")) {
            String[] parts = entry.split("=", 2);
            VALUES.put(parts[0], parts[1]);
        }
    }

    /** Returns whether a setting is true. */
    public static boolean isOn(String name) {
        return "True".equals(VALUES.get(name));
    }

    static String get(String name) {
        return VALUES.get(name);
    }

    static URL url(String name) throws IOException {
        return new File(get(name)).toURI().toURL();
    }

    static File file(String name) {
        return new File(folder, name);
    }

    /** Reads a file in which each entry ends with a zero byte. */
    static List<String> list(String name) throws IOException {
        String text = new String(Files.readAllBytes(file(name).toPath()), StandardCharsets.UTF_8);
        return Arrays.asList(text.isEmpty() ? new String[0] : text.split("\0"));
    }
}
