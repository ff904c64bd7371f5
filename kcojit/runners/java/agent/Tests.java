package kcojit.agent;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Writes the start and the end of each test and container, for any version of JUnit. */
final class Tests {
    private static final int MAX_FRAMES = 60;
    private static final int MAX_CAUSES = 20;
    private static final AtomicInteger COUNT = new AtomicInteger();

    private Tests() {}

    /** Returns whether this thread works for a test. Tests that a test runs are not the project's. */
    static boolean isInsideTest() {
        Scope scope = Probes.current();
        return scope != null && scope.isTest;
    }

    /** Starts a scope. {@code method} is empty for a class. {@code key} tells the cases of a method apart. */
    static Scope start(Scope parent, boolean isTest, String className, String method, String key, boolean isCase) {
        Scope scope = new Scope(parent, isTest);
        scope.number = COUNT.incrementAndGet();
        int parentNumber = parent == null ? 0 : parent.number;
        int file = Sources.numberOf(className);
        Records.write("start", scope.number, parentNumber, isTest, file, className, method, key, isCase);
        Probes.open(scope);
        Snapshots.begin();
        return scope;
    }

    static void finish(Scope scope, String outcome, Throwable error) {
        long microseconds = (System.nanoTime() - scope.started) / 1000;
        BitSet probes = Probes.close(scope, isTimeout(error));
        boolean hasFailed = outcome.equals("failed") && error != null;
        if (!scope.isTest && !hasFailed) {
            probes.clear();
        }
        String exception = hasFailed ? typeOf(error) : "";
        Object[] frames = hasFailed ? framesOf(error) : new Object[0];
        Records.write("end", scope.number, outcome, microseconds, exception, frames, SourceFile.toJson(probes));

        BitSet atLoad = Probes.takeAtLoad();
        if (!atLoad.isEmpty()) {
            Records.write("imports", SourceFile.toJson(atLoad));
        }
    }

    private static boolean isTimeout(Throwable error) {
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
            if (cause.getClass().getName().matches(".*Timed?[oO]utException")) {
                return true;
            }
            cause = cause.getCause();
        }
        return false;
    }

    private static String typeOf(Throwable error) {
        Class<?> type = error.getClass();
        // A generated class may have a value in its name.
        while (type.isAnonymousClass() || type.isSynthetic() || type.getSimpleName().contains("$")) {
            type = type.getSuperclass();
        }
        return type.getSimpleName();
    }

    /** Returns the project's frames, outermost first, of the deepest cause that has any. */
    private static Object[] framesOf(Throwable error) {
        List<Object[]> deepest = Collections.emptyList();
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
            List<Object[]> frames = new ArrayList<>();
            for (StackTraceElement frame : cause.getStackTrace()) {
                int file = Sources.numberOf(frame.getClassName());
                if (file >= 0 && frame.getLineNumber() > 0 && frames.size() < MAX_FRAMES) {
                    frames.add(0, new Object[] {file, frame.getLineNumber()});
                }
            }
            if (!frames.isEmpty()) {
                deepest = frames;
            }
            cause = cause.getCause();
        }
        return deepest.toArray();
    }
}
