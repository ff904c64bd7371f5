package kcojit.instrument;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Puts a call to {@code Hooks} into a few methods. A hook gets the method's result if it has one, and otherwise
 * its first argument. The hooks in {@code java.lang} run first, and get neither.
 */
final class HookInserter extends ClassVisitor {
    private static final String DESCRIPTOR =
            "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/String;)Ljava/lang/Object;";
    private static final Map<String, List<String>> METHODS = new HashMap<>();

    static {
        hook("org/codehaus/plexus/classworlds/launcher/Launcher", "main");
        hook("org/apache/maven/DefaultMaven", "execute");
        hook("org/gradle/launcher/GradleMain", "main");
        hook("com/sun/tools/javac/util/Log", "writeDiagnostic");
        hook("java/lang/ProcessBuilder", "start");
        hook("java/lang/Shutdown", "halt");
        hook("org/junit/platform/engine/ExecutionRequest", "getEngineExecutionListener");
        hook(
                "org/junit/runner/notification/RunNotifier",
                "fireTestSuiteStarted",
                "fireTestStarted",
                "fireTestFailure",
                "fireTestAssumptionFailed",
                "fireTestIgnored",
                "fireTestFinished",
                "fireTestSuiteFinished");
    }

    private final String className;

    HookInserter(ClassVisitor next, String className) {
        super(Opcodes.ASM9, next);
        this.className = className;
    }

    static boolean hasHooks(String className) {
        return METHODS.containsKey(className);
    }

    private static void hook(String className, String... methods) {
        METHODS.put(className, Arrays.asList(methods));
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, thrown);
        if (!METHODS.get(className).contains(name) || (access & Opcodes.ACC_PRIVATE) != 0) {
            return next;
        }
        return new HookedMethod(next, (access & Opcodes.ACC_STATIC) != 0, name, Type.getMethodType(descriptor));
    }

    private final class HookedMethod extends MethodVisitor {
        private final boolean isStatic;
        private final boolean takesNoValue;
        private final String name;
        private final Type type;

        HookedMethod(MethodVisitor next, boolean isStatic, String name, Type type) {
            super(Opcodes.ASM9, next);
            this.isStatic = isStatic;
            this.takesNoValue = className.startsWith("java/lang/");
            this.name = name;
            this.type = type;
        }

        @Override
        public void visitCode() {
            super.visitCode();
            if (takesNoValue) {
                super.visitInsn(Opcodes.ACONST_NULL);
                callHook(Type.getType(Object.class));
                super.visitInsn(Opcodes.POP);
            } else if (type.getReturnType().getSort() == Type.VOID) {
                int slot = isStatic ? 0 : 1;
                super.visitVarInsn(Opcodes.ALOAD, slot);
                callHook(type.getArgumentTypes()[0]);
                super.visitVarInsn(Opcodes.ASTORE, slot);
            }
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == Opcodes.ARETURN && !takesNoValue) {
                callHook(type.getReturnType());
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitMaxs(int maxStack, int maxLocals) {
            super.visitMaxs(maxStack + 3, maxLocals);
        }

        private void callHook(Type result) {
            if (isStatic) {
                super.visitLdcInsn(Type.getObjectType(className));
            } else {
                super.visitVarInsn(Opcodes.ALOAD, 0);
            }
            super.visitLdcInsn(name);
            super.visitMethodInsn(Opcodes.INVOKESTATIC, "kcojit/agent/Hooks", "call", DESCRIPTOR, false);
            super.visitTypeInsn(Opcodes.CHECKCAST, result.getInternalName());
        }
    }
}
