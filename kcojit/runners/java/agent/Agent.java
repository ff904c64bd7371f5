package kcojit.agent;

import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;

/**
 * The entry point, which every JVM of the test command runs.
 *
 * <p>This package is on the boot class path, so that classes of any loader can call it. ASM and the package
 * that uses it have a loader of their own, so that they never meet the project's ASM.
 */
public final class Agent {
    private Agent() {}

    /** Starts recording into the folder that {@code argument} names. */
    public static void premain(String argument, Instrumentation instrumentation) {
        try {
            Settings.load(new File(argument));
            URL[] jars = {Settings.url("instrument"), Settings.url("asm")};
            Class<?> type = new URLClassLoader(jars, null).loadClass("kcojit.instrument.Transformer");
            ClassFileTransformer transformer = (ClassFileTransformer) type.getConstructor().newInstance();
            // Transformers that can retransform run last. So JaCoCo sees the original bytes.
            instrumentation.addTransformer(transformer, true);
        } catch (Exception | LinkageError error) {
            // An exception from here would stop the JVM.
            Records.problem("agent", error.getClass().getName());
        }
    }
}
