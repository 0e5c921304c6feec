package com.example.billing;

import java.math.BigDecimal;

public class Refunds {
    static String twoDecimals(double amount) {
        return String.format(java.util.Locale.ROOT, "%.2f", amount);
    }

    static BigDecimal book(BigDecimal balance, String amount) {
        return balance.subtract(BigDecimal.valueOf(Double.parseDouble(amount)));
    }

    static BigDecimal refund(BigDecimal balance, double price, double share) {
        String amount = twoDecimals(price * share);
        return book(balance, amount);
    }

    public static void main(String[] args) {
        System.out.println(refund(new BigDecimal("500.00"), 39.90, 0.5));
    }
}
