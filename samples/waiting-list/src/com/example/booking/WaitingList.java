package com.example.booking;

import java.util.ArrayList;
import java.util.List;

public class WaitingList {
    static int admit(List<Integer> parties, int freeSeats) {
        for (Integer party : parties) {
            if (party <= freeSeats) {
                freeSeats -= party;
                parties.remove(party);
            }
        }
        return freeSeats;
    }

    public static void main(String[] args) {
        List<Integer> parties = new ArrayList<>(List.of(2, 6, 3, 4));
        System.out.println(admit(parties, 5) + " seats free");
    }
}
