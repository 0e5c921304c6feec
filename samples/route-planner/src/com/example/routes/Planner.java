package com.example.routes;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

public class Planner {
    static final Executor MAPS = CompletableFuture.delayedExecutor(700, TimeUnit.MILLISECONDS);

    static CompletableFuture<List<String>> stopsFor(String route) {
        return CompletableFuture.supplyAsync(() -> List.of("depot", "market", "harbour"), MAPS);
    }

    static String describe(String route, List<String> stops) {
        return stops.size() + " stops on " + route;
    }

    static String plan(String route) {
        List<String> stops = stopsFor(route).getNow(null);
        return describe(route, stops);
    }

    public static void main(String[] args) {
        System.out.println(plan("R7"));
    }
}
