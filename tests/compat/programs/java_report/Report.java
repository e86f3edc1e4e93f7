import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.ZoneId;
import java.util.HexFormat;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import javax.net.ssl.SSLContext;

public class Report {
    public static void main(String[] args) throws Exception {
        Logger.getGlobal().info("starting");
        String digest = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest());
        Files.writeString(Path.of("out/digest.txt"), digest);
        System.out.println(IntStream.range(0, 1000).parallel().sum());
        System.out.println(Instant.EPOCH.atZone(ZoneId.of("Europe/Paris")));
        System.out.println(SSLContext.getDefault().getProtocol());
    }
}
