package kcojit.agent;

import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the source file of a class among the project's files. Class names here have slashes. */
public final class Sources {
    private static final Map<String, List<String>> PATHS_BY_NAME = new HashMap<>();
    private static final Map<String, String> LOCATIONS = new ConcurrentHashMap<>();
    private static final Map<String, SourceFile> BY_CLASS = new ConcurrentHashMap<>();
    private static final String OUTSIDE = "/";

    private Sources() {}

    /** Reads the list of the project's source files. */
    public static void load() throws IOException {
        for (String path : Settings.list("sources")) {
            String name = path.substring(path.lastIndexOf('/') + 1);
            PATHS_BY_NAME.putIfAbsent(name, new ArrayList<>());
            PATHS_BY_NAME.get(name).add(path);
        }
    }

    /** Returns the path from the root of a folder or jar that the project built, or else null. */
    public static String builtAt(URL location) throws IOException {
        String path = LOCATIONS.get(location.toString());
        if (path == null) {
            path = fromRoot(location);
            LOCATIONS.put(location.toString(), path);
        }
        return path.equals(OUTSIDE) ? null : path;
    }

    /** Reports a class that the project has, but that came from elsewhere. Its lines may differ. */
    public static void reportIfShadowed(String className) {
        String name = className.substring(className.lastIndexOf('/') + 1) + ".java";
        for (String path : PATHS_BY_NAME.getOrDefault(name, Collections.emptyList())) {
            if (path.endsWith("/" + className + ".java")) {
                Records.problem("outside", path);
            }
        }
    }

    /** Returns the source of a class that was loaded from {@code location}, or null if it is not certain. */
    public static SourceFile find(String className, String fileName, String location) throws IOException {
        String folder = className.substring(0, className.lastIndexOf('/') + 1);
        String best = null;
        int bestScore = -1;
        boolean isTied = false;
        for (String path : PATHS_BY_NAME.getOrDefault(fileName, Collections.emptyList())) {
            boolean isInPlace = !folder.isEmpty() && ("/" + path).endsWith("/" + folder + fileName);
            if (!isInPlace && !declaredFolder(path).equals(folder)) {
                continue;
            }
            int score = closeness(path, location);
            if (score >= bestScore) {
                isTied = score == bestScore;
                best = path;
                bestScore = score;
            }
        }
        if (isTied) {
            Records.problem("ambiguous", best);
        }
        if (best == null || isTied) {
            return null;
        }
        SourceFile file = SourceFile.at(best);
        BY_CLASS.put(className.replace('/', '.'), file);
        return file;
    }

    /** Returns the number of the file of a loaded class, whose name has dots, or -1. */
    static int numberOf(String className) {
        SourceFile file = BY_CLASS.get(className);
        return file == null ? -1 : file.number;
    }

    private static String fromRoot(URL location) throws IOException {
        if (!location.getProtocol().equals("file")) {
            return OUTSIDE;
        }
        File file;
        try {
            file = new File(location.toURI()).getCanonicalFile();
        } catch (URISyntaxException | IllegalArgumentException error) {
            file = new File(location.getPath()).getCanonicalFile(); // Some loaders do not escape spaces.
        }
        String root = Settings.get("root") + File.separator;
        String whole = file + File.separator;
        if (!whole.startsWith(root)) {
            return OUTSIDE;
        }
        String path = whole.substring(root.length()).replace(File.separatorChar, '/');
        // Other jars are libraries, and one of those may be an earlier release of the project.
        boolean isBuilt = file.isDirectory() || path.matches("(.*/)?(target|build/libs)/[^/]+/");
        return isBuilt ? path : OUTSIDE;
    }

    private static String declaredFolder(String path) throws IOException {
        byte[] bytes = Files.readAllBytes(new File(Settings.get("root"), path).toPath());
        Pattern declaration = Pattern.compile("(?m)^\\s*package\\s+([^\\s;]+)");
        Matcher matcher = declaration.matcher(new String(bytes, StandardCharsets.UTF_8));
        return matcher.find() ? matcher.group(1).replace('.', '/') + "/" : "";
    }

    /** Prefers a file of the same module, and then one that is test code if and only if the class is. */
    private static int closeness(String path, String location) {
        int folders = 0;
        int end = 0;
        for (int index = 0; index < path.length() && path.regionMatches(0, location, 0, index + 1); index++) {
            if (path.charAt(index) == '/') {
                folders++;
                end = index;
            }
        }
        boolean isTest = path.substring(end).contains("/test/");
        return 2 * folders + (isTest == location.substring(end).contains("test") ? 1 : 0);
    }
}
