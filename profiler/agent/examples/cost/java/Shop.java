import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Spring Boot on Tomcat answers with JSON from a database, to clients in the same JVM, over loopback. */
public class Shop implements Runnable {
    static final int CLIENTS = 32, OWNERS = 500;

    @SpringBootConfiguration
    @EnableAutoConfiguration
    @RestController
    public static class Items {
        final JdbcTemplate database;

        public Items(JdbcTemplate database) {
            this.database = database;
            database.execute("create table item(id int primary key, owner int, name varchar, price decimal(9, 2))");
            database.execute("create index on item(owner)");
            database.execute("insert into item select x, mod(x, " + OWNERS + "), concat('item ', x), x / 7.0 from system_range(1, 5000)");
        }

        @GetMapping("/owners/{owner}/items")
        @Transactional
        public List<Map<String, Object>> of(@PathVariable("owner") int owner) {
            return database.queryForList("select * from item where owner = ? order by price", owner);
        }
    }

    final String address;

    public Shop() {
        System.setProperty("http.maxConnections", Integer.toString(CLIENTS));
        ApplicationContext server = SpringApplication.run(Items.class,
                "--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=error", "--spring.main.banner-mode=off");
        address = "http://127.0.0.1:" + server.getEnvironment().getProperty("local.server.port");
        IntStream.range(1, CLIENTS).forEach(client -> new Thread(() -> { while (true) run(); }).start());
    }

    public void run() {
        URI items = URI.create(address + "/owners/" + ThreadLocalRandom.current().nextInt(OWNERS) + "/items");
        try (InputStream answer = items.toURL().openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
            if (answer.readAllBytes().length < 100) throw new AssertionError("no items");
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
