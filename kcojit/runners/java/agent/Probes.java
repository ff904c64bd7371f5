package kcojit.agent;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/**
 * Hears each line just before it runs, and credits it to a test.
 *
 * <p>A line goes to the test that runs on its thread, or that started its thread. The lines of other threads
 * go to every running test. Static initializers run only once, so their lines go to no test.
 */
public final class Probes {
    private static final int MAX_RUNNING_PROBES = 1 << 23;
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

    // The probes that every thread can skip. It stays empty while tests run in parallel.
    private static boolean[] credited = new boolean[0];
    // One byte for each probe of the running tests, for kcojit to read if they never finish.
    private static ByteBuffer running;
    // It changes whenever lines start to go elsewhere.
    private static volatile int period;
    private static int innermostScopes;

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

    /** Makes room for the probes up to {@code last}. */
    public static synchronized void reserve(int last) throws IOException {
        THREADS.get(); // Loads what a probe needs, which it could not do with a full stack.
        if (running == null) {
            running = Records.map(MAX_RUNNING_PROBES);
        }
        if (last >= credited.length) {
            credited = new boolean[2 * last + 1];
        }
    }

    /** Runs before each line. */
    public static void hit(int probe) {
        boolean[] skipped = credited;
        if (probe >= skipped.length || !skipped[probe]) {
            hitOnThread(probe);
        }
    }

    /** Runs at the start of a static initializer. */
    public static synchronized void enterInitializer() {
        THREADS.get().initializers++;
        startPeriod();
    }

    /** Runs at the end of a static initializer, also if it throws. */
    public static synchronized void exitInitializer() {
        THREADS.get().initializers--;
        startPeriod();
    }

    /** Returns the scope that this thread runs in, or null. */
    static Scope current() {
        Scope scope = THREADS.get().scope;
        return scope != null && scope.isOpen ? scope : null;
    }

    static synchronized void open(Scope scope) {
        if (scope.parent != null) {
            scope.parent.openChildren++;
        }
        // Before JUnit 4.13 no event tells of a class, so its set-up runs between tests.
        (scope.isTest ? scope.probes : AT_LOAD).or(BETWEEN_TESTS);
        BETWEEN_TESTS.clear();
        scope.isOpen = true;
        OPEN.add(scope);
        THREADS.get().scope = scope;
        startPeriod();
    }

    /** Ends a scope, and returns its probes with those of its containers' set-up. */
    static synchronized BitSet close(Scope scope) {
        OPEN.remove(scope);
        scope.isOpen = false;
        if (scope.parent != null) {
            scope.parent.openChildren--;
        }
        THREADS.get().scope = scope.parent;
        startPeriod();

        BitSet ended = (BitSet) scope.probes.clone();
        for (Scope other : OPEN) {
            ended.andNot(other.probes);
        }
        for (int probe = ended.nextSetBit(0); probe >= 0; probe = ended.nextSetBit(probe + 1)) {
            markRunning(probe, 0);
        }
        BitSet probes = new BitSet();
        for (Scope outer = scope; outer != null; outer = outer.parent) {
            probes.or(outer.probes);
        }
        return probes;
    }

    /** Returns the probes that ran outside every test since the last call. */
    static synchronized BitSet takeAtLoad() {
        BitSet probes = (BitSet) AT_LOAD.clone();
        AT_LOAD.clear();
        return probes;
    }

    private static void hitOnThread(int probe) {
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

    private static synchronized void credit(int probe, ThreadState thread) {
        Scope own = thread.scope;
        if (thread.initializers > 0) {
            AT_LOAD.set(probe);
            return;
        }
        if (own != null && !own.isOpen && isLeftAfterTimeout()) {
            return;
        }
        if (OPEN.isEmpty()) {
            BETWEEN_TESTS.set(probe);
        } else if (own != null && own.isOpen && (own.isTest || innermostScopes > 1)) {
            own.probes.set(probe);
        } else {
            for (Scope scope : OPEN) {
                if (scope.openChildren == 0) {
                    scope.probes.set(probe);
                }
            }
        }
        markRunning(probe, OPEN.isEmpty() ? 0 : 1);
        credited[probe] = innermostScopes <= 1;
    }

    /** JUnit cannot stop a test that timed out, which then runs beside the later ones. */
    private static boolean isLeftAfterTimeout() {
        String name = Thread.currentThread().getName();
        return name.equals("Time-limited test") || name.startsWith("junit-timeout-thread");
    }

    private static void markRunning(int probe, int value) {
        if (probe < MAX_RUNNING_PROBES) {
            running.put(probe, (byte) value);
        }
    }

    private static void startPeriod() {
        innermostScopes = 0;
        for (Scope scope : OPEN) {
            if (scope.openChildren == 0) {
                innermostScopes++;
            }
        }
        Arrays.fill(credited, false);
        period++;
    }
}
