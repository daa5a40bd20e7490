import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Options.ChecksumOpt;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.SafeModeAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.security.token.delegation.DelegationTokenIdentifier;
import org.apache.hadoop.hdfs.server.namenode.EditLogFileOutputStream;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.NameNodeAdapter;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.DataChecksum;

/**
 * Runs HDFS with two NameNodes, and answers each line of tab-separated words on its input with one line. It ends with
 * its input, and so with its parent. hdfs.py is the other end.
 */
public final class HdfsCluster {
  private static final String ZONE_KEY = "zones";

  private final MiniDFSCluster cluster;
  private final String nameService;
  private int active = 0;
  private FSDataOutputStream writer;

  /** Takes a configuration file and a folder for data. */
  public static void main(String[] arguments) {
    try {
      Configuration configuration = new HdfsConfiguration();
      configuration.addResource(new Path(arguments[0]));
      HdfsCluster hdfs = new HdfsCluster(configuration, new File(arguments[1]));
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null;) {
        System.out.println(hdfs.answer(line.split("\t")));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private HdfsCluster(Configuration configuration, File folder) throws Exception {
    UserGroupInformation.setConfiguration(configuration);
    EditLogFileOutputStream.setShouldSkipFsyncForTesting(!configuration.getBoolean("driver.sync", true));
    // Each server reads the store of keys only once.
    for (KeyProvider keys : KeyProviderFactory.getProviders(configuration)) {
      keys.createKey(ZONE_KEY, new KeyProvider.Options(configuration));
      keys.flush();
    }
    nameService = configuration.get("dfs.nameservices");
    MiniDFSNNTopology.NSConf nameNodes = new MiniDFSNNTopology.NSConf(nameService)
                                             .addNN(new MiniDFSNNTopology.NNConf("nn0"))
                                             .addNN(new MiniDFSNNTopology.NNConf("nn1"));
    cluster = new MiniDFSCluster.Builder(configuration, folder)
                  .nnTopology(new MiniDFSNNTopology().addNameservice(nameNodes))
                  .numDataNodes(configuration.getInt("driver.datanodes", 1))
                  .storagesPerDatanode(1)
                  .build();
    cluster.transitionToActive(active);
    cluster.waitActive();
    cluster.getFileSystem(active).setPermission(new Path("/"), new FsPermission((short) 0777));
  }

  private String answer(String[] words) throws Exception {
    DistributedFileSystem files = cluster.getFileSystem(active);
    switch (words[0]) {
      case "ports":
        NameNode node = cluster.getNameNode(Integer.parseInt(words[1]));
        return node.getNameNodeAddress().getPort() + " " + node.getHttpAddress().getPort() + " "
            + (node.getHttpsAddress() == null ? 0 : node.getHttpsAddress().getPort());
      case "activate":
        cluster.transitionToStandby(active);
        active = Integer.parseInt(words[1]);
        cluster.transitionToActive(active);
        cluster.triggerHeartbeats();
        return "done";
      case "data-nodes":
        return cluster.getDataNodes().stream().map(each -> each.getDatanodeId().getXferAddr()).collect(joining(" "));
      case "stop-data-node":
        return cluster.stopDataNode(words[1]) == null ? "unknown" : "done";
      case "zone":
        files.createEncryptionZone(new Path(words[1]), ZONE_KEY);
        return "done";
      case "safe-mode":
        files.setSafeMode(SafeModeAction.valueOf(words[1]));
        return "done";
      case "create":
        create(files, new Path(words[1]), new File(words[2]), Long.parseLong(words[3]),
            new ChecksumOpt(DataChecksum.Type.valueOf(words[4]), Integer.parseInt(words[5])));
        return "done";
      case "open":
        writer = files.append(new Path(words[1]));
        writer.write(new byte[100]);
        writer.hflush();
        return "done";
      case "close":
        writer.close();
        return "done";
      case "new-token":
        return files.getDelegationToken("hdfs").encodeToUrlString();
      case "cancel-token":
        NameNodeAdapter.getDtSecretManager(cluster.getNamesystem(active))
            .cancelToken(decode(words[1]), ownerOf(words[1]));
        return "done";
      case "save-token":
        saveToken(words[1], new Path(words[2]), Credentials.SerializedFormat.valueOf(words[3]));
        return "done";
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }

  private static void create(DistributedFileSystem files, Path path, File source, long blockBytes, ChecksumOpt checksum)
      throws Exception {
    try (var output = files.create(path, FsPermission.getFileDefault(), EnumSet.of(CreateFlag.CREATE), 4096, (short) 1,
             blockBytes, null, checksum)) {
      Files.copy(source.toPath(), output);
    }
  }

  private static Token<DelegationTokenIdentifier> decode(String text) throws Exception {
    Token<DelegationTokenIdentifier> token = new Token<>();
    token.decodeFromUrlString(text);
    return token;
  }

  private static String ownerOf(String token) throws Exception {
    return decode(token).decodeIdentifier().getUser().getUserName();
  }

  /** Saves a token as a YARN container gets it: for the RPC service, among tokens and secrets of other kinds. */
  private void saveToken(String text, Path file, Credentials.SerializedFormat format) throws Exception {
    Token<?> token = decode(text);
    token.setKind(new Text("HDFS_DELEGATION_TOKEN"));
    token.setService(new Text("ha-hdfs:" + nameService));
    Credentials credentials = new Credentials();
    credentials.addToken(token.getService(), token);
    Text elsewhere = new Text("ha-hdfs:elsewhere");
    credentials.addToken(elsewhere, new Token<>(new byte[200], new byte[20], token.getKind(), elsewhere));
    credentials.addToken(new Text(), new Token<>(new byte[9], new byte[20], new Text("YARN_AM_RM_TOKEN"), new Text()));
    credentials.addSecretKey(new Text("shuffle"), new byte[8]);
    credentials.writeTokenStorageFile(file, new Configuration(), format);
  }
}
