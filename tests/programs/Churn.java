// Loads, compiles and frees one class again and again under two names, so that each name gets the
// addresses that the other had. Each runs in a thread that has its name.
import static java.nio.charset.StandardCharsets.ISO_8859_1;

public class Churn {
    public static class Left implements Runnable {
        long sink;

        static long work(long seed) {
            for (int i = 0; i < 300; i++) seed = seed * 31 + i;
            return seed;
        }

        public void run() {
            for (int i = 0; i < 5000; i++) sink += work(i);
        }
    }

    static class Loader extends ClassLoader {
        Runnable make(String name) throws Exception {
            byte[] code = Churn.class.getResourceAsStream("Churn$Left.class").readAllBytes();
            code = new String(code, ISO_8859_1).replace("Left", name).getBytes(ISO_8859_1);
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void turn(String name) throws Exception {
        Thread thread = new Thread(new Loader().make(name), name);
        thread.start();
        thread.join();
    }

    public static void main(String[] words) throws Exception {
        for (int i = 0; i < Integer.parseInt(words[0]); i++) {
            turn(Integer.bitCount(i) % 2 == 0 ? "Left" : "Rite");
            System.gc();
            System.out.println(i);
        }
    }
}
