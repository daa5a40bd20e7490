import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Uses the server at a JDBC URL as an application would, and prints what it gets as lines of "topic: value". */
public class JdbcClient {
  private static final int ROWS = 3000;

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      insertInBatches(connection);
      repeat(connection, "lookup", "SELECT * FROM items WHERE id = ?");
      repeat(connection, "general", "SELECT [id, 2], price * 2, seen::DATE FROM items, range(1) WHERE id = ?");
      fetchInParts(connection);
      failInBatch(connection);
    }
  }

  private static void insertInBatches(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(
          "CREATE TABLE items (id BIGINT PRIMARY KEY, name TEXT, price DECIMAL(8, 2), weight DOUBLE, seen TIMESTAMP)");
    }
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO items VALUES (?, ?, ?, ?, ?)")) {
      for (int id = 0; id < ROWS; id++) {
        insert.setLong(1, id);
        insert.setString(2, "item " + id);
        insert.setBigDecimal(3, BigDecimal.valueOf(id, 2));
        insert.setDouble(4, id / 4.0);
        insert.setObject(5, LocalDateTime.of(2024, 1, 1, 0, 0).plusMinutes(id));
        insert.addBatch();
      }
      print("inserted", Arrays.stream(insert.executeBatch()).sum());
    }
  }

  /** The driver prepares a statement by name at its fifth run, and asks for binary formats from the sixth. */
  private static void repeat(Connection connection, String topic, String sql) throws SQLException {
    try (PreparedStatement query = connection.prepareStatement(sql)) {
      for (int run = 0; run < 10; run++) {
        query.setLong(1, 125);
        try (ResultSet rows = query.executeQuery()) {
          List<Object> values = new ArrayList<>();
          while (rows.next()) {
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
              Object value = rows.getObject(column);
              values.add(value instanceof java.sql.Array array ? List.of((Object[]) array.getArray()) : value);
            }
          }
          print(topic, values);
        }
      }
    }
  }

  private static void fetchInParts(Connection connection) throws SQLException {
    connection.setAutoCommit(false);
    for (String sql : List.of("SELECT id FROM items WHERE id < 100", "SELECT id FROM items, range(1)")) {
      try (Statement statement = connection.createStatement()) {
        statement.setFetchSize(7);
        long count = 0;
        long sum = 0;
        for (ResultSet rows = statement.executeQuery(sql); rows.next(); count++) {
          sum += rows.getLong(1);
        }
        print("fetched", List.of(count, sum));
      }
    }
    connection.setAutoCommit(true);
  }

  private static void failInBatch(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      for (String id : List.of("-1", "NULL", "-3")) {
        statement.addBatch("INSERT INTO items (id) VALUES (" + id + ")");
      }
      statement.executeBatch();
    } catch (SQLException error) {
      print("failed", error.getSQLState());
    }
  }

  private static void print(String topic, Object value) {
    System.out.println(topic + ": " + value);
  }
}
