package com.example.access;

import java.util.ArrayList;
import java.util.List;

public class Roles {
    static List<String> startingRoles(boolean invited) {
        if (invited) {
            return List.of("reader", "commenter");
        }
        return new ArrayList<>();
    }

    static void promote(List<String> roles) {
        if (!roles.contains("editor")) {
            roles.add("editor");
        }
    }

    public static void main(String[] args) {
        List<String> roles = startingRoles(true);
        promote(roles);
        System.out.println(roles);
    }
}
