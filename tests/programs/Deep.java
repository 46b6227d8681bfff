// Right: Deep.hot under 2,501 calls of Deep.down.
public class Deep {
    static long hot(long seed) {
        for (int i = 0; i < 4000000; i++) seed = seed * 6364136223846793005L + (seed >>> 29);
        return seed;
    }

    static long down(int depth) {
        return depth > 0 ? down(depth - 1) + 1 : hot(depth);
    }

    public static void main(String[] words) throws Exception {
        down(2500);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
