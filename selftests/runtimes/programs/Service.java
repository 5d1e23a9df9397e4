// SPDX-License-Identifier: GPL-2.0
/** Works until a line comes in. */
public class Service {
    static int result;

    static int inner(int x) {
        for (int i = 0; i < 20000; i++) x = x * 31 + (x >> 3);
        return x;
    }

    static int outer(int x) {
        return inner(x) + 1;
    }

    static void repeat(int times) {
        while (times-- > 0)
            result = outer(result);
    }

    public static void main(String[] args) throws Exception {
        repeat(20000);
        System.out.println("ready");
        while (System.in.available() == 0)
            repeat(100);
    }
}
