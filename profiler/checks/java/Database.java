import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Updates, joins and groups in an H2 database in memory. Needs H2's jar on the class path. */
public class Database implements Runnable {
    static volatile long sink;

    final Connection connection = DriverManager.getConnection("jdbc:h2:mem:");
    int round;

    public Database() throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute("create table item(id int primary key, owner int, name varchar, price decimal(9, 2))");
            statement.execute("create index on item(owner)");
            statement.execute("insert into item select x, mod(x, 97), concat('item ', x), x / 7.0 from system_range(1, 2000)");
        }
    }

    public void run() {
        int owner = round++ % 97;
        try (Statement statement = connection.createStatement()) {
            statement.execute("update item set price = price + 1 where owner = " + owner);
            ResultSet rows = statement.executeQuery("select a.owner, sum(b.price) from item a join item b on b.owner = mod(a.id, 97)"
                    + " where a.owner = " + owner + " and b.name like '%1%' group by a.owner order by 2");
            while (rows.next()) sink += rows.getLong(2);
        } catch (SQLException unexpected) {
            throw new AssertionError(unexpected);
        }
    }
}
