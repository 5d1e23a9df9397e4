// SPDX-License-Identifier: GPL-2.0
import javax.tools.ToolProvider;

/** Runs javac on its arguments again and again, and prints the seconds that each round takes. */
public class JavacLoop {
    public static void main(String[] args) {
        while (true) {
            long start = System.nanoTime();
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) != 0)
                System.exit(1);
            System.out.println((System.nanoTime() - start) / 1e9);
        }
    }
}
