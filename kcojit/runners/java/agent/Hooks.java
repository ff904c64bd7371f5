package kcojit.agent;

import java.io.IOException;
import java.net.URISyntaxException;
import java.util.Map;

/** Receives the calls that {@code HookInserter} puts into JUnit, the build tools and the JDK. */
public final class Hooks {
    private static final String VARIABLE = "JAVA_TOOL_OPTIONS";

    private Hooks() {}

    /**
     * Returns what the hooked method should use in place of {@code value}, which is its first argument or its
     * result. {@code owner} is its object, or its class if it is static.
     */
    public static Object call(Object value, Object owner, String method) {
        try {
            return dispatch(value, owner, method);
        } catch (Exception | LinkageError error) {
            Records.problem("agent", error.getClass().getName());
            return value;
        }
    }

    private static Object dispatch(Object value, Object owner, String method)
            throws IOException, ReflectiveOperationException, URISyntaxException {
        switch (method) {
            case "main":
                if (((Class<?>) owner).getName().startsWith("org.gradle.")) {
                    return Builds.startGradle((String[]) value, (Class<?>) owner);
                }
                return Builds.startMaven((String[]) value);
            case "getEngineExecutionListener":
                return PlatformListener.wrap(value, owner);
            case "execute":
                Builds.finishMaven(value);
                break;
            case "writeDiagnostic":
                Builds.hear(value);
                break;
            case "halt":
                Snapshots.write();
                break;
            case "start":
                hideAgent((ProcessBuilder) owner);
                break;
            default:
                JUnit4Listener.hear(method, owner, value);
                break;
        }
        return value;
    }

    /** A JVM prints the variable as it starts, which would fail a test that reads its child's output. */
    private static void hideAgent(ProcessBuilder builder) {
        if (Probes.current() == null) {
            return;
        }
        Map<String, String> environment = builder.environment();
        String options = environment.getOrDefault(VARIABLE, "");
        String option = Settings.get("option");
        if (options.equals(option)) {
            environment.remove(VARIABLE);
        } else if (options.contains(option)) {
            environment.put(VARIABLE, options.replace(option, "").trim());
        }
    }
}
