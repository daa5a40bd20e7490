package fulmar;

import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/** Asks for containers, and starts a native worker in each. For the main thread; none of its calls waits. */
final class Workers {
  private static final String COMMAND = "exec " + Coordinator.PROGRAM + " yarn-container worker 2><LOG_DIR>/stderr";
  private static final int LAUNCH_THREADS = 8;

  private final AMRMClient<ContainerRequest> scheduler;
  private final Resource largest;
  private final Coordinator coordinator;
  private final NMClient nodes = NMClient.createNMClient();
  private final ExecutorService launchers = Executors.newFixedThreadPool(LAUNCH_THREADS);
  private final Queue<ContainerRequest> awaited = new ArrayDeque<>();
  private final Set<ContainerId> started = new HashSet<>();
  private volatile String coordinatorAddress;

  Workers(
      Configuration configuration, AMRMClient<ContainerRequest> scheduler, Resource largest, Coordinator coordinator) {
    this.scheduler = scheduler;
    this.largest = largest;
    this.coordinator = coordinator;
    nodes.init(configuration);
    nodes.start();
  }

  boolean areAwaited() {
    return !awaited.isEmpty();
  }

  void request(int count, int megabytes, int cores, String address) {
    coordinatorAddress = address;
    Resource size =
        Resource.newInstance(Math.min(megabytes, largest.getMemorySize()), Math.min(cores, largest.getVirtualCores()));
    for (int index = 0; index < count; ++index) {
      ContainerRequest request = new ContainerRequest(size, null, null, Priority.newInstance(1));
      awaited.add(request);
      scheduler.addContainerRequest(request);
    }
  }

  void start(Container container) {
    // A request that crosses a grant on the wire is granted twice.
    if (awaited.isEmpty()) {
      scheduler.releaseAssignedContainer(container.getId());
      return;
    }
    scheduler.removeContainerRequest(awaited.remove());
    started.add(container.getId());
    launchers.execute(() -> launch(container));
  }

  void ended(ContainerStatus status) {
    if (started.remove(status.getContainerId())) {
      coordinator.reportEnded(
          status.getContainerId().toString(), "exit status " + status.getExitStatus() + ": " + status.getDiagnostics());
    }
  }

  private void launch(Container container) {
    Map<String, LocalResource> files = new HashMap<>();
    files.put("runtime", resource("FULMAR_YARN_RUNTIME", LocalResourceType.ARCHIVE, LocalResourceVisibility.PRIVATE));
    files.put("job", resource("FULMAR_YARN_JOB", LocalResourceType.FILE, LocalResourceVisibility.APPLICATION));
    Map<String, String> environment = new HashMap<>();
    environment.put("LD_LIBRARY_PATH", Coordinator.LIBRARIES);
    environment.put("FULMAR_YARN_COORDINATOR", coordinatorAddress);
    try {
      nodes.startContainer(container,
          ContainerLaunchContext.newInstance(
              files, environment, Collections.singletonList(COMMAND), null, tokens(), null));
    } catch (IOException | YarnException | RuntimeException error) {
      error.printStackTrace();
      // The scheduler then reports it as ended.
      scheduler.releaseAssignedContainer(container.getId());
    }
  }

  /** The submitter describes each file in a variable, as "SIZE TIME URL". */
  private static LocalResource resource(String variable, LocalResourceType type, LocalResourceVisibility visibility) {
    String[] fields = System.getenv(variable).split(" ");
    return LocalResource.newInstance(
        URL.fromURI(URI.create(fields[2])), type, visibility, Long.parseLong(fields[0]), Long.parseLong(fields[1]));
  }

  /** The job's delegation tokens, without the one that would let a worker act as the master. */
  private static ByteBuffer tokens() throws IOException {
    Credentials credentials = new Credentials();
    UserGroupInformation.getCurrentUser().getCredentials().getAllTokens().forEach(token -> {
      if (!token.getKind().equals(AMRMTokenIdentifier.KIND_NAME)) {
        credentials.addToken(token.getService(), token);
      }
    });
    try (DataOutputBuffer bytes = new DataOutputBuffer()) {
      credentials.writeTokenStorageToStream(bytes);
      return ByteBuffer.wrap(bytes.getData(), 0, bytes.getLength());
    }
  }
}
