// Makes many kinds of short calls, so that samples fall in prologues, epilogues, stubs and adapters.
// A line that calls a method of this file names it, which gives the right answer for every frame.
import java.util.function.LongUnaryOperator;

public class Calls {
    interface Shape { long area(long size); }
    static class Square implements Shape { public long area(long size) { return size * size; } }
    static class Strip implements Shape { public long area(long size) { return größe(size); } }
    static class Heap implements Shape { public long area(long size) { return copy(size); } }
    static class Hole implements Shape { public long area(long size) { return guard(size); } }

    static final Shape[] SHAPES = { new Square(), new Strip(), new Heap(), new Hole() };
    static final RuntimeException TROUBLE = new RuntimeException();
    static long[] numbers = new long[64];
    static Object kept;
    static long sink;

    static synchronized long größe(long size) {
        return many(size, 1, 2, 3, 4, 5, 6, 7, 8);
    }

    static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        return a + b * c + d * e + f * g + h * i;
    }

    static long copy(long size) {
        long[] other = new long[16 + (int) (size & 31)];
        System.arraycopy(numbers, 0, other, 0, other.length);
        kept = other;
        return other.length;
    }

    static long guard(long size) {
        try {
            return fail(size);
        } catch (RuntimeException trouble) {
            return 0;
        }
    }

    static long fail(long size) {
        if (size == 3) throw TROUBLE;
        return (long) Math.log(size + 2.0);
    }

    static long down(int depth, long size) {
        if (depth > 0) return down(depth - 1, size) + 1;
        return SHAPES[(int) (size & 3)].area(size);
    }

    static void round(LongUnaryOperator operator) {
        for (int i = 0; i < 5000; i++) {
            sink += operator.applyAsLong(i);
        }
    }

    public static void main(String[] words) throws Exception {
        for (int turn = Integer.parseInt(words[0]); turn > 0; turn--) {
            round(size -> down((int) (size % 3), size));
        }
        System.out.println("ready");
        if (words.length > 1) Thread.sleep(Long.MAX_VALUE);
    }
}
