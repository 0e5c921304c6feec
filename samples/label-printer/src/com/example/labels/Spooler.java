package com.example.labels;

import java.util.concurrent.*;

public class Spooler {
    static ExecutorService newPrinter() {
        BlockingQueue<Runnable> queue = new ArrayBlockingQueue<>(2);
        return new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, queue);
    }

    static void printAll(ExecutorService printer, CountDownLatch warmedUp, int labels) {
        for (int label = 1; label <= labels; label++) {
            printer.submit(() -> warmedUp.await(30, TimeUnit.SECONDS));
        }
    }

    public static void main(String[] args) {
        ExecutorService printer = newPrinter();
        CountDownLatch warmedUp = new CountDownLatch(1);
        try {
            printAll(printer, warmedUp, 6);
        } finally {
            warmedUp.countDown();
            printer.shutdown();
        }
    }
}
