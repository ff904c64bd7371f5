package kcojit.agent;

import static kcojit.agent.Reflection.get;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** Hears JUnit 4, through the events of its {@code RunNotifier}. */
final class JUnit4Listener {
    private static final Map<Object, Boolean> IS_NESTED = new WeakHashMap<>();
    private static final List<Running> RUNNING = new ArrayList<>();
    // The cases of a parameterized test may have equal names. A retry comes after their class has ended.
    private static final Map<String, Map<Object, Integer>> CASES = new HashMap<>();

    private static final class Running {
        Object description;
        Scope scope;
        String outcome = "passed";
        Throwable error;
    }

    private JUnit4Listener() {}

    /** {@code subject} is a {@code Description}, or a {@code Failure} that has one. */
    static synchronized void hear(String event, Object notifier, Object subject)
            throws ReflectiveOperationException {
        IS_NESTED.putIfAbsent(notifier, Tests.isInsideTest());
        if (IS_NESTED.get(notifier)) {
            return;
        }
        switch (event) {
            case "fireTestStarted":
            case "fireTestSuiteStarted":
                start(subject, event.equals("fireTestStarted"));
                break;
            case "fireTestFailure":
                report(get(subject, "getDescription"), "failed", (Throwable) get(subject, "getException"));
                break;
            case "fireTestAssumptionFailed":
                report(get(subject, "getDescription"), "skipped", null);
                break;
            case "fireTestIgnored":
                report(subject, "skipped", null);
                break;
            default:
                finish(find(subject));
                break;
        }
    }

    private static Running start(Object description, boolean isTest) throws ReflectiveOperationException {
        Running running = new Running();
        running.description = description;
        Running parent = parentOf(description);
        String className = classOf(description);
        String method = (String) get(description, "getMethodName");
        if (method == null) {
            method = "";
        }
        String key = method;
        boolean isCase = method.contains("[");
        if (isCase && parent != null) {
            CASES.putIfAbsent(className + method, new IdentityHashMap<>());
            Map<Object, Integer> equals = CASES.get(className + method);
            equals.putIfAbsent(description, equals.size());
            key += " " + equals.get(description);
        }
        running.scope = Tests.start(parent == null ? null : parent.scope, isTest, className, method, key, isCase);
        RUNNING.add(running);
        return running;
    }

    private static void report(Object description, String outcome, Throwable error)
            throws ReflectiveOperationException {
        Running running = find(description);
        boolean hasStarted = running != null;
        if (!hasStarted) {
            running = start(description, true);
        }
        if (!running.outcome.equals("failed")) {
            running.outcome = outcome;
            running.error = error;
        }
        if (!hasStarted) {
            finish(running);
        }
    }

    private static void finish(Running running) {
        if (running == null) {
            return;
        }
        RUNNING.remove(running);
        Tests.finish(running.scope, running.outcome, running.error);
        if (RUNNING.isEmpty()) {
            CASES.clear();
        }
    }

    private static Running find(Object description) {
        Running found = null;
        for (Running running : RUNNING) {
            boolean isCloser = found == null || running.scope.thread == Thread.currentThread();
            if (isCloser && running.description.equals(description)) {
                found = running;
            }
        }
        return found;
    }

    private static Running parentOf(Object description) throws ReflectiveOperationException {
        Running found = null;
        for (Running running : RUNNING) {
            if (!running.scope.isTest && ((List<?>) get(running.description, "getChildren")).contains(description)) {
                found = running;
            }
        }
        return found;
    }

    /** The group of one set of parameters is named like "[0]", so its class is that of its tests. */
    private static String classOf(Object description) throws ReflectiveOperationException {
        String name = (String) get(description, "getClassName");
        List<?> children = (List<?>) get(description, "getChildren");
        return name.startsWith("[") && !children.isEmpty() ? classOf(children.get(0)) : name;
    }
}
