package kcojit.agent;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Hears each line just before it runs, and credits it to a test.
 *
 * <p>While one test runs at a time, a probe only sets a flag, and the flags are collected at each start and end.
 * Once tests overlap, a line goes to the test that runs on its thread or that started its thread, or else to
 * every running test. Static initializers run only once, so their lines go to no test.
 */
public final class Probes {
    /** Later probes have no flag, and must call {@link #hitOnThread}. */
    public static final int MAX_FLAGS = 1 << 21;

    // The array is a constant, so that the JIT compiler turns a probe into one store.
    private static final byte[] FLAGS = new byte[MAX_FLAGS];
    private static final ByteBuffer FLAG_WORDS = ByteBuffer.wrap(FLAGS);
    private static final List<Scope> OPEN = new ArrayList<>();
    private static final BitSet AT_LOAD = new BitSet();
    private static final BitSet BETWEEN_TESTS = new BitSet();
    private static final ThreadLocal<ThreadState> THREADS = new InheritableThreadLocal<ThreadState>() {
        @Override
        protected ThreadState initialValue() {
            return new ThreadState(null);
        }

        @Override
        protected ThreadState childValue(ThreadState parent) {
            return new ThreadState(parent.scope);
        }
    };

    private static boolean isByThread;
    private static int flagCount;
    private static Scope flagOwner;
    private static boolean isInitializing;
    // It changes whenever lines start to go elsewhere.
    private static volatile int period;

    private static final class ThreadState {
        final BitSet credited = new BitSet();
        Scope scope;
        int period;
        int initializers;

        ThreadState(Scope scope) {
            this.scope = scope;
        }
    }

    private Probes() {}

    /** Says that the probes up to {@code last} are in use. */
    public static synchronized void reserve(int last) {
        THREADS.get(); // Loads what a probe needs, which it could not do with a full stack.
        flagCount = Math.min(MAX_FLAGS, Math.max(flagCount, last + 1));
    }

    /** Runs before each line. */
    public static void hit(int probe) {
        if (isByThread) {
            hitOnThread(probe);
        } else {
            FLAGS[probe] = 1;
        }
    }

    /** Credits a line by the thread that runs it. */
    public static void hitOnThread(int probe) {
        ThreadState thread = THREADS.get();
        if (thread.period != period) {
            thread.period = period;
            thread.credited.clear();
        }
        if (!thread.credited.get(probe)) {
            credit(probe, thread);
            thread.credited.set(probe);
        }
    }

    /** Runs at the start of a static initializer. */
    public static void enterInitializer() {
        countInitializer(1);
    }

    /** Runs at the end of a static initializer, also if it throws. */
    public static void exitInitializer() {
        countInitializer(-1);
    }

    /** Returns the scope that this thread runs in, or null. */
    static Scope current() {
        Scope scope = THREADS.get().scope;
        return scope != null && scope.isOpen ? scope : null;
    }

    static synchronized void open(Scope scope) {
        startPeriod();
        if (scope.parent != null) {
            scope.parent.openChildren++;
        }
        // Before JUnit 4.13 no event tells of a class, so its set-up runs between tests.
        (scope.isTest ? scope.probes : AT_LOAD).or(BETWEEN_TESTS);
        BETWEEN_TESTS.clear();
        scope.isOpen = true;
        OPEN.add(scope);
        THREADS.get().scope = scope;
        isByThread |= innermost().size() > 1;
        if (!isByThread) {
            flagOwner = scope;
            isInitializing = false;
        }
    }

    /** Ends a scope, and returns its probes. */
    static synchronized BitSet close(Scope scope, boolean hasTimedOut) {
        startPeriod();
        OPEN.remove(scope);
        scope.isOpen = false;
        if (scope.parent != null) {
            scope.parent.openChildren--;
        }
        THREADS.get().scope = scope.parent;
        // JUnit cannot stop a test that timed out, which then runs beside the later ones.
        isByThread |= hasTimedOut;
        if (!isByThread) {
            flagOwner = OPEN.isEmpty() ? null : innermost().get(0);
        }
        return probesOf(scope);
    }

    /** Returns the probes that a scope has run so far, with those of its containers' set-up. */
    static synchronized BitSet probesOf(Scope scope) {
        if (scope.isOpen) {
            collectFlags();
        }
        BitSet probes = new BitSet();
        for (Scope outer = scope; outer != null; outer = outer.parent) {
            probes.or(outer.probes);
        }
        return probes;
    }

    /** Returns the open scopes that wait for no other. */
    static synchronized List<Scope> innermost() {
        List<Scope> scopes = new ArrayList<>();
        for (Scope scope : OPEN) {
            if (scope.openChildren == 0) {
                scopes.add(scope);
            }
        }
        return scopes;
    }

    /** Returns the probes that ran outside every test since the last call. */
    static synchronized BitSet takeAtLoad() {
        BitSet probes = (BitSet) AT_LOAD.clone();
        AT_LOAD.clear();
        return probes;
    }

    private static synchronized void countInitializer(int change) {
        startPeriod();
        THREADS.get().initializers += change;
        // Flags do not tell threads apart, so they stay with the test while another thread initializes.
        if (flagOwner == null || flagOwner.thread == Thread.currentThread()) {
            isInitializing = THREADS.get().initializers > 0;
        }
    }

    private static synchronized void credit(int probe, ThreadState thread) {
        Scope own = thread.scope;
        if (thread.initializers > 0) {
            AT_LOAD.set(probe);
        } else if (own != null && own.isOpen) {
            own.probes.set(probe);
        } else if (own != null && isLeftAfterTimeout()) {
            return;
        } else if (OPEN.isEmpty()) {
            BETWEEN_TESTS.set(probe);
        } else {
            for (Scope scope : innermost()) {
                scope.probes.set(probe);
            }
        }
    }

    private static boolean isLeftAfterTimeout() {
        String name = Thread.currentThread().getName();
        return name.equals("Time-limited test") || name.startsWith("junit-timeout-thread");
    }

    private static void startPeriod() {
        collectFlags();
        period++;
    }

    private static void collectFlags() {
        BitSet probes = flagOwner == null ? BETWEEN_TESTS : flagOwner.probes;
        if (isInitializing) {
            probes = AT_LOAD;
        }
        for (int word = 0; word < flagCount; word += Long.BYTES) {
            if (FLAG_WORDS.getLong(word) == 0) {
                continue;
            }
            for (int probe = word; probe < word + Long.BYTES; probe++) {
                if (FLAGS[probe] != 0) {
                    FLAGS[probe] = 0;
                    probes.set(probe);
                }
            }
        }
    }
}
