package kcojit.agent;

import static kcojit.agent.Reflection.get;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Hears JUnit 5 and later, by standing between a test engine and its {@code EngineExecutionListener}. */
final class PlatformListener implements InvocationHandler {
    private static final Map<Object, Scope> SCOPES = new ConcurrentHashMap<>();

    private final Object listener;

    private PlatformListener(Object listener) {
        this.listener = listener;
    }

    /** Returns the listener that the engine of an {@code ExecutionRequest} should report to. */
    static Object wrap(Object listener, Object request) throws ReflectiveOperationException {
        String engine = get(get(request, "getRootTestDescriptor"), "getUniqueId").toString();
        // These two pass on the events of JUnit 4 and of other engines, which are heard at their source.
        boolean isRelay = engine.endsWith(":junit-vintage]") || engine.endsWith(":junit-platform-suite]");
        if (isRelay || Tests.isInsideTest() || isWrapped(listener)) {
            return listener;
        }
        Class<?> type = request.getClass().getMethod("getEngineExecutionListener").getReturnType();
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, new PlatformListener(listener));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        try {
            hear(method.getName(), arguments);
        } catch (ReflectiveOperationException | RuntimeException | LinkageError error) {
            Records.problem("agent", error.getClass().getName());
        }
        try {
            return method.invoke(listener, arguments);
        } catch (InvocationTargetException error) {
            throw error.getCause();
        }
    }

    private static boolean isWrapped(Object listener) {
        return Proxy.isProxyClass(listener.getClass())
                && Proxy.getInvocationHandler(listener) instanceof PlatformListener;
    }

    private static void hear(String event, Object[] arguments) throws ReflectiveOperationException {
        if (event.equals("executionStarted") && parentOf(arguments[0]) != null) {
            SCOPES.put(arguments[0], start(arguments[0], (Boolean) get(arguments[0], "isTest")));
        } else if (event.equals("executionSkipped")) {
            skip(arguments[0]);
        } else if (event.equals("executionFinished") && SCOPES.containsKey(arguments[0])) {
            String status = get(arguments[1], "getStatus").toString();
            Throwable error = (Throwable) optional(arguments[1], "getThrowable");
            Tests.finish(SCOPES.remove(arguments[0]), outcomeOf(status), error);
        }
    }

    private static String outcomeOf(String status) {
        if (status.equals("ABORTED")) {
            return "skipped";
        }
        return status.equals("SUCCESSFUL") ? "passed" : "failed";
    }

    private static void skip(Object descriptor) throws ReflectiveOperationException {
        Collection<?> children = (Collection<?>) get(descriptor, "getChildren");
        if (children.isEmpty()) {
            Tests.finish(start(descriptor, true), "skipped", null);
        }
        for (Object child : children) {
            skip(child);
        }
    }

    private static Scope start(Object descriptor, boolean isTest) throws ReflectiveOperationException {
        String className = "";
        String method = "";
        // The outermost method counts, since a dynamic test may name any method as its source.
        for (Object outer = descriptor; outer != null; outer = parentOf(outer)) {
            Object source = optional(outer, "getSource");
            String kind = source == null ? "" : source.getClass().getSimpleName();
            if (kind.equals("MethodSource")) {
                className = (String) get(source, "getClassName");
                method = (String) get(source, "getMethodName");
            } else if (kind.equals("ClassSource") && className.isEmpty()) {
                className = (String) get(source, "getClassName");
            }
        }
        if (method.isEmpty() && (isTest || className.isEmpty())) {
            method = (String) get(descriptor, "getDisplayName");
        }
        String key = get(descriptor, "getUniqueId").toString();
        Object parent = parentOf(descriptor);
        Scope container = parent == null ? null : SCOPES.get(parent);
        return Tests.start(container, isTest, className, method, key, key.contains(":#"));
    }

    private static Object parentOf(Object descriptor) throws ReflectiveOperationException {
        return optional(descriptor, "getParent");
    }

    private static Object optional(Object target, String name) throws ReflectiveOperationException {
        return ((Optional<?>) get(target, name)).orElse(null);
    }
}
