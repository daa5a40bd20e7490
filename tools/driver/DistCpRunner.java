import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.tools.CopyListingFileStatus;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs Hadoop's DistCp many times in one JVM. Each line of input is a user, a command and its arguments, parted by
 * tabs. Each answer ends with the line "exit CODE".
 */
public final class DistCpRunner {
  private static final PrintStream ANSWERS = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  /** Without its native library, Hadoop starts a process for each change of mode, dozens in a job. */
  public static final class QuickDisk extends LocalFileSystem {
    public QuickDisk() {
      super(new RawLocalFileSystem() {
        @Override
        public void setPermission(Path path, FsPermission permission) throws IOException {
          Files.setAttribute(pathToFile(path).toPath(), "unix:mode", (int) permission.toShort());
        }
      });
    }
  }

  public static void main(String[] properties) throws Exception {
    System.setOut(System.err);
    Configuration base = new Configuration();
    base.addResource("distcp-default.xml");
    base.set("fs.file.impl", QuickDisk.class.getName());
    for (String property : properties) {
      String[] parts = property.split("=", 2);
      base.set(parts[0], parts[1]);
    }
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split("\t", -1);
      String[] arguments = Arrays.copyOfRange(words, 2, words.length);
      Configuration configuration = new Configuration(base);
      UserGroupInformation user = UserGroupInformation.createRemoteUser(words[0]);
      int code = user.doAs(
          (PrivilegedExceptionAction<Integer>) ()
              -> words[1].equals("distcp") ? distcp(configuration, arguments) : listing(configuration, arguments[0]));
      // A file system keeps the properties of the call that opened it.
      FileSystem.closeAllForUGI(user);
      ANSWERS.println("exit " + (code & 0xFF));
    }
    System.exit(0);
  }

  private static int distcp(Configuration configuration, String[] arguments) throws Exception {
    DistCp tool = new DistCp(configuration, null) {
      @Override
      public void waitForJobCompletion(Job job) throws Exception {
        super.waitForJobCompletion(job);
        ANSWERS.println(job.getCounters());
      }
    };
    return ToolRunner.run(configuration, tool, arguments);
  }

  /** Prints a listing that -xtrack has left. */
  private static int listing(Configuration configuration, String url) throws IOException {
    try (var reader = new SequenceFile.Reader(configuration, SequenceFile.Reader.file(new Path(url)))) {
      Text key = new Text();
      CopyListingFileStatus status = new CopyListingFileStatus();
      while (reader.next(key, status)) {
        ANSWERS.printf("%s %s %s %d %d %d %s %s %s%n", key, status.getPath(), status.isDirectory(), status.getLen(),
            status.getReplication(), status.getBlockSize(), status.getPermission(), status.getOwner(),
            status.getGroup());
      }
    }
    return 0;
  }
}
