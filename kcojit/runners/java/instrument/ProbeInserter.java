package kcojit.instrument;

import java.util.Set;
import kcojit.agent.Probes;
import kcojit.agent.SourceFile;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Puts a probe before each line, so that a line that throws is recorded. It adds no field or method. */
final class ProbeInserter extends ClassVisitor {
    private static final String PROBES = "kcojit/agent/Probes";

    private final SourceFile file;
    private final Set<String> skippedMethods;
    private boolean hasFrames;
    private int lastProbe;

    ProbeInserter(ClassVisitor next, SourceFile file, Set<String> skippedMethods) {
        super(Opcodes.ASM9, next);
        this.file = file;
        this.skippedMethods = skippedMethods;
    }

    int lastProbe() {
        return lastProbe;
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        hasFrames = (version & 0xFFFF) >= Opcodes.V1_6;
        super.visit(version, access, name, signature, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, thrown);
        // What the compiler made up, such as a bridge, has the line of its class.
        boolean isMadeUp = (access & Opcodes.ACC_SYNTHETIC) != 0 && !name.startsWith("lambda$");
        if (isMadeUp || skippedMethods.contains(name + descriptor)) {
            return next;
        }
        return new ProbedMethod(name.equals("<clinit>") ? new Initializer(next) : next);
    }

    /** Tells {@code Probes} when a static initializer starts and ends. */
    private final class Initializer extends MethodVisitor {
        private final Label start = new Label();

        Initializer(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        @Override
        public void visitCode() {
            super.visitCode();
            call("enterInitializer");
            super.visitLabel(start);
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == Opcodes.RETURN) {
                call("exitInitializer");
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitMaxs(int maxStack, int maxLocals) {
            Label handler = new Label();
            super.visitTryCatchBlock(start, handler, handler, null);
            super.visitLabel(handler);
            if (hasFrames) {
                super.visitFrame(Opcodes.F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
            }
            call("exitInitializer");
            super.visitInsn(Opcodes.ATHROW);
            super.visitMaxs(maxStack, maxLocals);
        }

        private void call(String method) {
            super.visitMethodInsn(Opcodes.INVOKESTATIC, PROBES, method, "()V", false);
        }
    }

    /** A line's probe waits for its first instruction, since a stack map frame may come before that. */
    private final class ProbedMethod extends MethodVisitor {
        private int pending = -1;

        ProbedMethod(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        private void probe() {
            if (pending >= 0) {
                lastProbe = Math.max(lastProbe, pending);
                super.visitLdcInsn(pending);
                String method = pending < Probes.MAX_FLAGS ? "hit" : "hitOnThread";
                super.visitMethodInsn(Opcodes.INVOKESTATIC, PROBES, method, "(I)V", false);
                pending = -1;
            }
        }

        @Override
        public void visitLineNumber(int line, Label start) {
            super.visitLineNumber(line, start);
            pending = file.probe(line);
        }

        @Override
        public void visitMaxs(int maxStack, int maxLocals) {
            super.visitMaxs(maxStack + 1, maxLocals);
        }

        @Override
        public void visitTypeInsn(int opcode, String type) {
            // Frames name a new object by the label of its instruction, so the probe must follow that.
            if (opcode != Opcodes.NEW) {
                probe();
            }
            super.visitTypeInsn(opcode, type);
            probe();
        }

        @Override
        public void visitInsn(int opcode) {
            probe();
            super.visitInsn(opcode);
        }

        @Override
        public void visitIntInsn(int opcode, int operand) {
            probe();
            super.visitIntInsn(opcode, operand);
        }

        @Override
        public void visitVarInsn(int opcode, int slot) {
            probe();
            super.visitVarInsn(opcode, slot);
        }

        @Override
        public void visitFieldInsn(int opcode, String owner, String name, String descriptor) {
            probe();
            super.visitFieldInsn(opcode, owner, name, descriptor);
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean isInterface) {
            probe();
            super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
        }

        @Override
        public void visitInvokeDynamicInsn(String name, String descriptor, Handle bootstrap, Object... arguments) {
            probe();
            super.visitInvokeDynamicInsn(name, descriptor, bootstrap, arguments);
        }

        @Override
        public void visitJumpInsn(int opcode, Label label) {
            probe();
            super.visitJumpInsn(opcode, label);
        }

        @Override
        public void visitLdcInsn(Object value) {
            probe();
            super.visitLdcInsn(value);
        }

        @Override
        public void visitIincInsn(int slot, int increment) {
            probe();
            super.visitIincInsn(slot, increment);
        }

        @Override
        public void visitTableSwitchInsn(int min, int max, Label otherwise, Label... labels) {
            probe();
            super.visitTableSwitchInsn(min, max, otherwise, labels);
        }

        @Override
        public void visitLookupSwitchInsn(Label otherwise, int[] keys, Label[] labels) {
            probe();
            super.visitLookupSwitchInsn(otherwise, keys, labels);
        }

        @Override
        public void visitMultiANewArrayInsn(String descriptor, int dimensions) {
            probe();
            super.visitMultiANewArrayInsn(descriptor, dimensions);
        }
    }
}
