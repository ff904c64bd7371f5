package kcojit.agent;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A source file with a loaded class. Each of its lines has a probe, and probes are numbered across files. */
public final class SourceFile {
    private static final List<SourceFile> ALL = new ArrayList<>();
    private static final Map<String, SourceFile> BY_PATH = new HashMap<>();
    private static int nextProbe;

    final int number;
    private final int firstProbe;
    private final int lineCount;

    private SourceFile(int number, int firstProbe, int lineCount) {
        this.number = number;
        this.firstProbe = firstProbe;
        this.lineCount = lineCount;
    }

    /** Returns the probe of a line, or -1 if the file has no such line. */
    public int probe(int line) {
        return line >= 1 && line <= lineCount ? firstProbe + line - 1 : -1;
    }

    static synchronized SourceFile at(String path) throws IOException {
        SourceFile file = BY_PATH.get(path);
        if (file == null) {
            file = new SourceFile(ALL.size(), nextProbe, countLines(path));
            nextProbe += file.lineCount;
            ALL.add(file);
            BY_PATH.put(path, file);
            Records.write("file", path);
        }
        return file;
    }

    /** Returns a JSON object with the lines of these probes, by the number of their file. */
    static synchronized StringBuilder toJson(BitSet probes) {
        StringBuilder json = new StringBuilder("{");
        int probe = probes.nextSetBit(0);
        for (SourceFile file : ALL) {
            int end = file.firstProbe + file.lineCount;
            if (probe < 0 || probe >= end) {
                continue;
            }
            json.append(json.length() > 1 ? ",\"" : "\"").append(file.number).append("\":[");
            for (; probe >= 0 && probe < end; probe = probes.nextSetBit(probe + 1)) {
                json.append(probe - file.firstProbe + 1).append(',');
            }
            json.setCharAt(json.length() - 1, ']');
        }
        return json.append('}');
    }

    private static int countLines(String path) throws IOException {
        int count = 1;
        byte previous = 0;
        for (byte next : Files.readAllBytes(Paths.get(Settings.get("root"), path))) {
            if (next == '\r' || next == '\n' && previous != '\r') {
                count++;
            }
            previous = next;
        }
        return count;
    }
}
