// Java calls C, which calls Java, which calls C: see java_native.c.
public class Native {
    static native void outward(int turn);
    static native void inward(int turn);
    static native void damage();

    static void back(int turn) {
        inward(turn);
    }

    static void doom(boolean now) {
        if (now) damage();
    }

    public static void main(String[] words) throws Exception {
        System.load(words[0]);
        if (words[1].equals("damage")) doom(true);
        else for (int turn = 0; turn < 6000; turn++) outward(turn);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
