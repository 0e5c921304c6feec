package com.example.backup;

public class Target {
    static String bucketName(String service) {
        String region = System.getenv("BACKUP_REGION").toLowerCase();
        return service + "-backups-" + region;
    }

    static String objectPath(String service, String day) {
        return bucketName(service) + "/" + day + ".tar.gz";
    }

    public static void main(String[] args) {
        System.out.println(objectPath("billing", "2024-05-02"));
    }
}
