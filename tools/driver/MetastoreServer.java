import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Collections;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jdo.PersistenceManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hive.metastore.HMSHandler;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.ObjectStore;
import org.apache.hadoop.hive.metastore.PersistenceManagerProvider;
import org.apache.hadoop.hive.metastore.TransactionalMetaStoreEventListener;
import org.apache.hadoop.hive.metastore.api.*;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.events.*;
import org.apache.hadoop.hive.metastore.messaging.EventMessage;
import org.apache.hadoop.hive.metastore.messaging.MessageBuilder;
import org.apache.hadoop.hive.metastore.messaging.MessageEncoder;
import org.apache.hadoop.hive.metastore.messaging.MessageFactory;
import org.apache.hadoop.hive.metastore.model.MNotificationNextId;
import org.apache.hadoop.hive.metastore.security.HadoopThriftAuthBridge;

/**
 * Runs a Hive Metastore, and answers each line of tab-separated words on its input with one line. It ends with its
 * input, and so with its parent. metastore.py is the other end.
 */
public final class MetastoreServer {
  private static volatile MessageEncoder encoder;

  /** Takes a port, or nothing to make the database and end. The settings are in metastore-site.xml. */
  public static void main(String[] arguments) throws Exception {
    Configuration configuration = MetastoreConf.newMetastoreConf();
    if (arguments.length == 0) {
      makeDatabase(configuration);
      System.exit(0);
    }
    encoder = MessageFactory.getDefaultInstance(configuration);
    new Thread(() -> {
      try {
        HiveMetaStore.startMetaStore(Integer.parseInt(arguments[0]), HadoopThriftAuthBridge.getBridge(), configuration);
      } catch (Throwable failure) {
        failure.printStackTrace();
      }
      Runtime.getRuntime().halt(1);
    }).start();
    try {
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null;) {
        obey(line.split("\t"), configuration);
        System.out.println("done");
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  /** Hive's SQL scripts are not in its jars, so the tables are made from the classes that they store. */
  private static void makeDatabase(Configuration configuration) throws Exception {
    MetastoreConf.setBoolVar(configuration, MetastoreConf.ConfVars.AUTO_CREATE_ALL, true);
    PersistenceManagerProvider.updatePmfProperties(configuration);
    PersistenceManager manager = PersistenceManagerProvider.getPersistenceManager();
    String model = new String(ObjectStore.class.getResourceAsStream("/package.jdo").readAllBytes());
    for (Matcher name = Pattern.compile("<class name=\"(\\w+)\"[^>]* table=").matcher(model); name.find();) {
      manager.getExtent(Class.forName("org.apache.hadoop.hive.metastore.model." + name.group(1)));
    }
    manager.currentTransaction().begin();
    manager.makePersistent(new MNotificationNextId(1));
    manager.currentTransaction().commit();
    try {
      DriverManager.getConnection("jdbc:derby:;shutdown=true");
    } catch (SQLException expected) {
      // This is how Derby says that it has shut down.
    }
  }

  private static void obey(String[] words, Configuration configuration) throws Exception {
    if (words[0].equals("format")) {
      encoder = MessageFactory.getInstance(words[1]);
    } else {
      ObjectStore store = new ObjectStore();
      store.setConf(configuration);
      store.cleanNotificationEvents(Integer.parseInt(words[1]));
      store.shutdown();
    }
  }

  /**
   * Stands in for DbNotificationListener, whose jar for Hive 4 the tests can't get from Maven. Like it, this has Hive's
   * own classes build and encode each message, and logs it in the transaction of the change. It lists no files.
   */
  public static final class Listener extends TransactionalMetaStoreEventListener {
    private final MessageBuilder messages = MessageBuilder.getInstance();

    public Listener(Configuration configuration) {
      super(configuration);
    }

    @Override
    public void onCreateDatabase(CreateDatabaseEvent event) throws MetaException {
      log(messages.buildCreateDatabaseMessage(event.getDatabase()), event.getDatabase().getName(), null);
    }

    @Override
    public void onAlterDatabase(AlterDatabaseEvent event) throws MetaException {
      String name = event.getOldDatabase().getName();
      log(messages.buildAlterDatabaseMessage(event.getOldDatabase(), event.getNewDatabase()), name, null);
    }

    @Override
    public void onDropDatabase(DropDatabaseEvent event) throws MetaException {
      log(messages.buildDropDatabaseMessage(event.getDatabase()), event.getDatabase().getName(), null);
    }

    @Override
    public void onCreateFunction(CreateFunctionEvent event) throws MetaException {
      log(messages.buildCreateFunctionMessage(event.getFunction()), event.getFunction().getDbName(), null);
    }

    @Override
    public void onCreateTable(CreateTableEvent event) throws MetaException {
      log(messages.buildCreateTableMessage(event.getTable(), null), event.getTable());
    }

    @Override
    public void onAlterTable(AlterTableEvent event) throws MetaException {
      Table table = event.getNewTable();
      log(messages.buildAlterTableMessage(event.getOldTable(), table, event.getIsTruncateOp(), null), table);
    }

    @Override
    public void onDropTable(DropTableEvent event) throws MetaException {
      log(messages.buildDropTableMessage(event.getTable()), event.getTable());
    }

    @Override
    public void onAddPartition(AddPartitionEvent event) throws MetaException {
      log(messages.buildAddPartitionMessage(event.getTable(), event.getPartitionIterator(), null), event.getTable());
    }

    @Override
    public void onAlterPartition(AlterPartitionEvent event) throws MetaException {
      log(messages.buildAlterPartitionMessage(
              event.getTable(), event.getOldPartition(), event.getNewPartition(), event.getIsTruncateOp(), null),
          event.getTable());
    }

    @Override
    public void onDropPartition(DropPartitionEvent event) throws MetaException {
      log(messages.buildDropPartitionMessage(event.getTable(), event.getPartitionIterator()), event.getTable());
    }

    @Override
    public void onInsert(InsertEvent event) throws MetaException {
      Table table = event.getTableObj();
      log(messages.buildInsertMessage(table, event.getPartitionObj(), event.isReplace(), Collections.emptyIterator()),
          table);
    }

    private void log(EventMessage message, Table table) throws MetaException {
      log(message, table.getDbName(), table.getTableName());
    }

    private void log(EventMessage message, String database, String table) throws MetaException {
      MessageEncoder chosen = encoder;
      int now = (int) (System.currentTimeMillis() / 1000);
      String text = chosen.getSerializer().serialize(message);
      NotificationEvent event = new NotificationEvent(0, now, message.getEventType().toString(), text);
      event.setDbName(database);
      event.setTableName(table);
      event.setMessageFormat(chosen.getMessageFormat());
      HMSHandler.getMSForConf(getConf()).addNotificationEvent(event);
    }
  }

  /**
   * What the metastore sees of S3: every folder exists, and is empty. This spares the tests Amazon's library, of
   * 500 MB. Fulmar and the tests read and write the real store.
   */
  public static final class Buckets extends RawLocalFileSystem {
    private URI bucket = URI.create("s3a:///");

    @Override
    public void initialize(URI uri, Configuration configuration) {
      bucket = URI.create("s3a://" + uri.getAuthority());
      setConf(configuration);
    }

    @Override
    public URI getUri() {
      return bucket;
    }

    @Override
    public Path getInitialWorkingDirectory() {
      return new Path("s3a:///");
    }

    @Override
    public FileStatus getFileStatus(Path path) {
      return new FileStatus(0, true, 1, 1, 0, 0, FsPermission.getDirDefault(), "", "", path);
    }

    @Override
    public boolean exists(Path path) {
      return true;
    }

    @Override
    public FileStatus[] listStatus(Path path) {
      return new FileStatus[0];
    }

    @Override
    public boolean mkdirs(Path path, FsPermission permission) {
      return true;
    }

    @Override
    public boolean mkdirs(Path path) {
      return true;
    }

    @Override
    public boolean delete(Path path, boolean recursive) {
      return true;
    }
  }
}
