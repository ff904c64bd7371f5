package kcojit.agent;

import java.util.BitSet;

/** A running test, or a running container of tests such as a class. {@link Probes} guards its state. */
final class Scope {
    final Scope parent;
    final boolean isTest;
    final BitSet probes = new BitSet();
    final long started = System.nanoTime();
    final Thread thread = Thread.currentThread();
    int number;
    int writtenProbes;
    int openChildren;
    volatile boolean isOpen;

    Scope(Scope parent, boolean isTest) {
        this.parent = parent;
        this.isTest = isTest;
    }
}
