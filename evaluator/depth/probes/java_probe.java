// Appended to a Java program's source. It frames what a step prints.
final class DriftgateProbe {
    private static final ThreadLocal<Boolean> VISITING = ThreadLocal.withInitial(() -> false);

    static boolean begin() {
        // A step may call the very method that holds it.
        if (VISITING.get()) {
            return false;
        }
        VISITING.set(true);
        mark("begin");
        return true;
    }

    static void end(Throwable error) {
        VISITING.set(false);
        mark(error == null ? "held" : error instanceof AssertionError ? "failed" : "error " + error);
    }

    private static void mark(String event) {
        System.out.print("\n@@driftgate " + event + "\n");
        System.out.flush();
    }
}
