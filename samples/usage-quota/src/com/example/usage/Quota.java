package com.example.usage;

import java.util.HashMap;
import java.util.Map;

public class Quota {
    static Map<String, Object> planFor(String tier) {
        Map<String, Object> plan = new HashMap<>();
        plan.put("tier", tier);
        plan.put("requests", 50000);
        return plan;
    }

    static long remaining(Map<String, Object> plan, long used) {
        long allowed = (Long) plan.get("requests");
        return Math.max(0, allowed - used);
    }

    public static void main(String[] args) {
        System.out.println(remaining(planFor("team"), 1200));
    }
}
