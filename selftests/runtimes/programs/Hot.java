// SPDX-License-Identifier: GPL-2.0
import java.io.FileOutputStream;
import java.io.IOException;

public class Hot {
    static int result;

    static void hot() {
        int x = result;
        for (int i = 0; i < 200000; i++)
            x = x * 31 + (x >> 3) + i;
        result = x;
    }

    static void repeat(int times) {
        while (times-- > 0)
            hot();
    }

    static void mark(String name) throws IOException {
        try (FileOutputStream comm = new FileOutputStream("/proc/self/comm")) {
            comm.write(name.getBytes());
        }
    }

    public static void main(String[] args) throws IOException {
        repeat(300);
        System.out.println("ready");
        System.in.read();

        mark("begin");
        repeat(1200);
        mark("end");
    }
}
