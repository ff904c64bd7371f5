package kcojit.agent;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Set;

/**
 * This JVM's file of raw records. Each line is a JSON list, with the record's type first. Nothing is
 * buffered, so a crash loses nothing.
 */
public final class Records {
    private static final long STARTED = System.currentTimeMillis();
    private static final String FOLDER = System.getProperty("user.dir");
    private static final String GRADLE_TASK = System.getProperty("kcojit.task", "");
    private static final Set<String> PROBLEMS = new HashSet<>();
    private static OutputStream output;
    private static boolean hasFailed;

    private Records() {}

    /** Reports something that could not be recorded. */
    public static synchronized void problem(String kind, String subject) {
        if (PROBLEMS.add(kind + subject)) {
            write("problem", kind, subject);
        }
    }

    static synchronized void write(Object... fields) {
        if (hasFailed) {
            return;
        }
        try {
            open();
            StringBuilder line = new StringBuilder();
            append(line, fields);
            output.write(line.append('\n').toString().getBytes(StandardCharsets.US_ASCII));
        } catch (IOException | SecurityException error) {
            hasFailed = true; // The disk is full, or the run is over. The tests go on.
        }
    }

    private static void open() throws IOException {
        if (output != null) {
            return;
        }
        long number = System.nanoTime();
        File file;
        do {
            file = Settings.file("process-" + number++ + ".jsonl");
        } while (!file.createNewFile());
        output = new FileOutputStream(file);
        write("process", STARTED, FOLDER, GRADLE_TASK);
    }

    private static void append(StringBuilder line, Object value) {
        if (value instanceof Object[]) {
            line.append('[');
            String separator = "";
            for (Object item : (Object[]) value) {
                append(line.append(separator), item);
                separator = ",";
            }
            line.append(']');
        } else if (value instanceof String) {
            appendString(line, (String) value);
        } else {
            line.append(value);
        }
    }

    private static void appendString(StringBuilder line, String text) {
        line.append('"');
        for (char character : text.toCharArray()) {
            if (character < ' ' || character > '~' || character == '"' || character == '\\') {
                line.append("\\u").append(Integer.toHexString(0x10000 | character).substring(1));
            } else {
                line.append(character);
            }
        }
        line.append('"');
    }
}
