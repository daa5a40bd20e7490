package fulmar;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** The native coordinator, as a child process. src/copy/yarn/master_link.h lists the lines that they exchange. */
final class Coordinator {
  static final String PROGRAM = "runtime/fulmar";
  static final String LIBRARIES = "runtime";

  private static final String[] END = {};

  private final Process process;
  private final PrintWriter input;
  private final BlockingQueue<String[]> orders = new LinkedBlockingQueue<>();

  Coordinator() throws IOException {
    ProcessBuilder builder = new ProcessBuilder(PROGRAM, "yarn-container", "coordinator");
    builder.environment().put("LD_LIBRARY_PATH", LIBRARIES);
    process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    input = new PrintWriter(new OutputStreamWriter(process.getOutputStream(), StandardCharsets.UTF_8), true);
    new Thread(this::readOrders, "orders").start();
  }

  /** The fields of its next line, or null if none comes in time. Throws if it has died. */
  String[] nextOrder(long nanoseconds) throws IOException, InterruptedException {
    String[] order = orders.poll(nanoseconds, TimeUnit.NANOSECONDS);
    if (order == END) {
      throw new IOException("the coordinator exited with " + process.waitFor());
    }
    return order;
  }

  /** Any thread may call it. */
  void reportEnded(String container, String reason) {
    input.println("ended\t" + container + "\t" + reason.replaceAll("\\s+", " "));
  }

  /** Says that no attempt will follow, and waits while the coordinator tidies up. */
  void release() throws InterruptedException {
    input.println("released");
    process.waitFor();
  }

  private void readOrders() {
    try (BufferedReader lines =
             new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        orders.add(line.split("\t", -1));
      }
    } catch (IOException error) {
      error.printStackTrace();
    }
    orders.add(END);
  }
}
