package kcojit.instrument;

import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.HashSet;
import java.util.Set;
import kcojit.agent.Probes;
import kcojit.agent.Records;
import kcojit.agent.Settings;
import kcojit.agent.SourceFile;
import kcojit.agent.Sources;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodTooLargeException;
import org.objectweb.asm.Opcodes;

/** Decides for each class that is loaded whether it gets hooks, line probes, or no change. */
public final class Transformer implements ClassFileTransformer {
    private final ClassLoader ownLoader = getClass().getClassLoader();

    /** Loads what {@link #transform} needs for every class, since it cannot load that while it runs. */
    public Transformer() throws IOException {
        Sources.load();
        HookInserter.hasHooks("");
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || loader == ownLoader) {
            return null;
        }
        try {
            if (name.equals("org/testng/TestNG")) {
                Records.problem("framework", "TestNG");
            }
            byte[] probed = loader == null ? null : withProbes(loader, name, domain, bytes);
            if (!HookInserter.hasHooks(name) || !seesAgent(loader)) {
                return probed;
            }
            ClassReader reader = new ClassReader(probed == null ? bytes : probed);
            ClassWriter writer = new ClassWriter(reader, 0);
            reader.accept(new HookInserter(writer, name), 0);
            return writer.toByteArray();
        } catch (IOException | RuntimeException | LinkageError error) {
            boolean isTooNew = String.valueOf(error.getMessage()).contains("major version");
            Records.problem(isTooNew ? "version" : "class", name);
            return null;
        }
    }

    private static byte[] withProbes(ClassLoader loader, String name, ProtectionDomain domain, byte[] bytes)
            throws IOException {
        CodeSource origin = domain == null ? null : domain.getCodeSource();
        if (origin == null) {
            return null;
        }
        String location = origin.getLocation() == null ? "" : Sources.builtAt(origin.getLocation());
        if (location == null) {
            Sources.reportIfShadowed(name);
            return null;
        }
        ClassReader reader = new ClassReader(bytes);
        String fileName = sourceName(reader);
        if (fileName == null) {
            Sources.reportIfShadowed(name);
            return null;
        }
        SourceFile file = Sources.find(name, fileName, location);
        if (file == null || !Settings.isOn("records_lines")) {
            return null;
        }
        // Other languages give inlined code the lines of other files.
        if (!fileName.endsWith(".java")) {
            Records.problem("language", fileName);
            return null;
        }
        if (!seesAgent(loader)) {
            Records.problem("class", name);
            return null;
        }
        return addProbes(reader, file);
    }

    private static byte[] addProbes(ClassReader reader, SourceFile file) {
        Set<String> tooLarge = new HashSet<>();
        while (true) {
            ClassWriter writer = new ClassWriter(reader, 0);
            ProbeInserter inserter = new ProbeInserter(writer, file, tooLarge);
            reader.accept(inserter, 0);
            Probes.reserve(inserter.lastProbe());
            try {
                return writer.toByteArray();
            } catch (MethodTooLargeException error) {
                if (!tooLarge.add(error.getMethodName() + error.getDescriptor())) {
                    throw error;
                }
                Records.problem("class", reader.getClassName() + "." + error.getMethodName());
            }
        }
    }

    private static String sourceName(ClassReader reader) {
        String[] found = new String[1];
        ClassVisitor visitor = new ClassVisitor(Opcodes.ASM9) {
            @Override
            public void visitSource(String source, String debug) {
                found[0] = source;
            }
        };
        reader.accept(visitor, ClassReader.SKIP_CODE);
        return found[0];
    }

    private static boolean seesAgent(ClassLoader loader) {
        try {
            return Class.forName(Probes.class.getName(), false, loader) == Probes.class;
        } catch (ClassNotFoundException error) {
            return false;
        }
    }
}
