public class Garbage {
    public static void main(String[] args) {
        double[][] live = new double[20][];
        for (int round = 0; round < 200; round++)
            live[round % 20] = new double[1_000_000];
        System.out.println(live[19].length);
    }
}
