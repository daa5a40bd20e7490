package fulmar;

import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/**
 * The application master. It speaks YARN's protocols for the native coordinator, and knows nothing of the job.
 *
 * <p>The main thread does nothing but heartbeat, so no work of the job can starve it. If the coordinator dies, the
 * master exits without unregistering, and YARN starts another attempt.
 */
public final class Master {
  private static final long HEARTBEAT_MS = 1000;
  // Containers are granted only in the answers to heartbeats.
  private static final long EAGER_HEARTBEAT_MS = 100;

  private final Coordinator coordinator;
  private final AMRMClient<AMRMClient.ContainerRequest> scheduler = AMRMClient.createAMRMClient();
  private final Workers workers;
  private float progress;

  private Master(Coordinator coordinator) throws IOException, YarnException {
    this.coordinator = coordinator;
    YarnConfiguration configuration = new YarnConfiguration();
    scheduler.init(configuration);
    scheduler.start();
    RegisterApplicationMasterResponse cluster = scheduler.registerApplicationMaster(System.getenv("NM_HOST"), -1, "");
    workers = new Workers(configuration, scheduler, cluster.getMaximumResourceCapability(), coordinator);
  }

  public static void main(String[] arguments) {
    int status = 1;
    try {
      // The coordinator starts first, and works while Hadoop's classes load.
      status = new Master(new Coordinator()).run();
    } catch (IOException | YarnException | InterruptedException | RuntimeException error) {
      error.printStackTrace();
    } finally {
      // Hadoop's threads would keep the process alive. The coordinator ends when its input does.
      Runtime.getRuntime().halt(status);
    }
  }

  private int run() throws IOException, YarnException, InterruptedException {
    long nextHeartbeat = System.nanoTime();
    while (true) {
      if (System.nanoTime() - nextHeartbeat >= 0) {
        heartbeat();
        long pause = workers.areAwaited() ? EAGER_HEARTBEAT_MS : HEARTBEAT_MS;
        nextHeartbeat = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(pause);
      }
      String[] order = coordinator.nextOrder(nextHeartbeat - System.nanoTime());
      if (order == null) {
        continue;
      }
      switch (order[0]) {
        case "progress":
          progress = Float.parseFloat(order[1]);
          break;
        case "workers":
          workers.request(Integer.parseInt(order[1]), Integer.parseInt(order[2]), Integer.parseInt(order[3]), order[4]);
          nextHeartbeat = System.nanoTime();
          break;
        case "finish":
          scheduler.unregisterApplicationMaster(FinalApplicationStatus.valueOf(order[1]), order[2], "");
          coordinator.release();
          return 0;
        default:
          throw new IOException("the coordinator gave an unknown order: " + order[0]);
      }
    }
  }

  private void heartbeat() throws IOException, YarnException {
    AllocateResponse answer = scheduler.allocate(progress);
    answer.getAllocatedContainers().forEach(workers::start);
    answer.getCompletedContainersStatuses().forEach(workers::ended);
  }
}
