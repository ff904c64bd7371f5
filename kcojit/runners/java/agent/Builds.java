package kcojit.agent;

import static kcojit.agent.Reflection.get;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Hears the build tool: how it was started, its compile errors, and whether it succeeded. */
final class Builds {
    private static final String JAVAC = "com.sun.tools.javac.Main";
    // Gradle's daemon outlives the run, so an init script reports for it.
    private static boolean hearsCompiler = System.getProperty("sun.java.command", "").contains(JAVAC);
    private static Object firstWarning;

    private Builds() {}

    /** Returns the arguments that Maven should run with. */
    static String[] startMaven(String[] arguments) throws IOException {
        hearsCompiler = true;
        return start("maven", System.getProperty("maven.home", ""), arguments);
    }

    /** Returns the arguments that Gradle should run with. */
    static String[] startGradle(String[] arguments, Class<?> main) throws IOException, URISyntaxException {
        File jar = new File(main.getProtectionDomain().getCodeSource().getLocation().toURI());
        return start("gradle", jar.getParentFile().getParent(), arguments);
    }

    static void finishMaven(Object result) throws ReflectiveOperationException {
        if (!(Boolean) get(result, "hasExceptions")) {
            Records.write("built");
        }
    }

    /** Hears a {@code javax.tools.Diagnostic} that javac reports. */
    static synchronized void hear(Object diagnostic) throws ReflectiveOperationException {
        if (!hearsCompiler || Probes.current() != null || isInJavadoc()) {
            return;
        }
        String kind = get(diagnostic, "getKind").toString();
        boolean hasLine = (Long) get(diagnostic, "getLineNumber") > 0;
        if (kind.equals("ERROR")) {
            // The error of -Werror has no line of its own.
            reportError(hasLine || firstWarning == null ? diagnostic : firstWarning);
        } else if (kind.endsWith("WARNING") && hasLine && !isSameFile(diagnostic, firstWarning)) {
            firstWarning = diagnostic;
        }
    }

    private static String[] start(String tool, String home, String[] arguments) throws IOException {
        List<String> environment = new ArrayList<>();
        if (Settings.isOn("wants_invocations")) {
            for (Map.Entry<String, String> entry : System.getenv().entrySet()) {
                environment.add(entry.getKey() + "=" + entry.getValue());
            }
        }
        Records.write("build", tool, home, arguments, environment.toArray());

        List<String> changed = new ArrayList<>(Settings.list(tool + "-arguments"));
        changed.addAll(Arrays.asList(arguments));
        return changed.toArray(new String[0]);
    }

    private static void reportError(Object diagnostic) throws ReflectiveOperationException {
        Object source = get(diagnostic, "getSource");
        URI uri = source == null ? null : (URI) get(source, "toUri");
        if (uri != null && "file".equals(uri.getScheme())) {
            Records.write("compile_error", new File(uri).getPath(), get(diagnostic, "getLineNumber"));
        }
    }

    private static boolean isSameFile(Object diagnostic, Object other) throws ReflectiveOperationException {
        return other != null && get(diagnostic, "getSource") == get(other, "getSource");
    }

    private static boolean isInJavadoc() {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getClassName().contains(".javadoc.")) {
                return true;
            }
        }
        return false;
    }
}
