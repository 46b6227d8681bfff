// Two counted loops: `inlined` is inlined into `outer`, and `alone` is compiled by itself.
public class Loops {
    static long sink;

    static long inlined(long seed) {
        for (int i = 0; i < 20000; i++) seed = seed * 6364136223846793005L + (seed >>> 29);
        return seed;
    }

    static long alone(long seed) {
        for (int i = 0; i < 20000; i++) seed = seed * 6364136223846793005L + (sink >>> i);
        return seed;
    }

    static void outer() {
        sink = alone(inlined(sink + 1));
    }

    public static void main(String[] words) throws Exception {
        for (int turn = Integer.parseInt(words[0]); turn > 0; turn--) outer();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
