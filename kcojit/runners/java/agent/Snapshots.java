package kcojit.agent;

import java.util.BitSet;
import java.util.concurrent.locks.LockSupport;

/** Writes the lines of the running tests now and then, so that a test that hangs or crashes keeps them. */
final class Snapshots extends Thread {
    private static final long INTERVAL_NANOSECONDS = 250_000_000;
    private static volatile boolean hasStarted;

    private Snapshots(ThreadGroup group) {
        super(group, "kcojit");
        setDaemon(true);
    }

    static synchronized void begin() {
        if (!hasStarted) {
            hasStarted = true;
            // Tests that look for leaked threads pass over the JVM's own group.
            ThreadGroup group = Thread.currentThread().getThreadGroup();
            while (group.getParent() != null) {
                group = group.getParent();
            }
            new Snapshots(group).start();
        }
    }

    static void write() {
        if (!hasStarted) {
            return;
        }
        for (Scope scope : Probes.innermost()) {
            BitSet probes = Probes.probesOf(scope);
            if (probes.cardinality() > scope.writtenProbes) {
                scope.writtenProbes = probes.cardinality();
                Records.write("running", scope.number, SourceFile.toJson(probes));
            }
        }
    }

    @Override
    public void run() {
        while (!isInterrupted()) {
            LockSupport.parkNanos(INTERVAL_NANOSECONDS);
            try {
                write();
            } catch (OutOfMemoryError error) {
                return; // A test has filled the heap. The JVM would print this error.
            }
        }
    }
}
