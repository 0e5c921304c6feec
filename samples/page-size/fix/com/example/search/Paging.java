package com.example.search;

import java.util.HashMap;
import java.util.Map;

public class Paging {
    static Map<String, String> parameters(String query) {
        Map<String, String> values = new HashMap<>();
        for (String pair : query.split("&")) {
            String[] parts = pair.split("=", 2);
            values.put(parts[0], parts[1]);
        }
        return values;
    }

    static int pageSize(String query) {
        String limit = parameters(query).getOrDefault("limit", "20");
        return limit.matches("\\d{1,9}") ? Math.min(100, Integer.parseInt(limit)) : 20;
    }

    public static void main(String[] args) {
        System.out.println(pageSize("q=lamp&limit=&sort=price"));
    }
}
