"""A real Kafka broker, which is its own controller, on free loopback ports."""

from pathlib import Path

from driver import maven
from driver.ports import HOST
from driver.service import Service, run_tool

ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36")
WAIT_SECONDS = 120
USER = "reader"
PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-for-the-key"

# SSL asks for a client's certificate, and the two SASL listeners for a password.
LISTENERS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
STARTED = "Kafka Server started"


class Broker(Service):
    """Runs in the empty `folder` until its `with` block ends. It keeps its ports and data over `stop` and `start`.

    One self-signed certificate stands for the authority, the broker and the client. `keys` is the folder that holds
    it, as certificate.pem, and its key, as key.pem under KEY_PASSWORD.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__("kafka", folder)
        self._java = ["java", *JAVA_OPTIONS, "-cp", maven.class_path(*ARTIFACTS)]
        self._properties = folder / "server.properties"
        self._addresses = {name: self.reserve_address() for name in (*LISTENERS, "CONTROLLER")}
        self.keys = folder / "keys"
        self._make_keys()
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in self._settings().items()))
        self._format()
        self.start()

    def address(self, listener: str = "PLAINTEXT") -> str:
        return self._addresses[listener]

    def start(self) -> None:
        self.launch([*self._java, "kafka.Kafka", self._properties], lambda: STARTED in self.log.read_text())

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(WAIT_SECONDS)

    def _make_keys(self) -> None:
        self.keys.mkdir()
        certificate, key, password = self.keys / "certificate.pem", self.keys / "key.pem", f"pass:{KEY_PASSWORD}"
        request = f"req -x509 -newkey rsa:2048 -days 2 -subj /CN=tests -addext subjectAltName=IP:{HOST}".split()
        run_tool("openssl", *request, "-passout", password, "-keyout", key, "-out", certificate)
        export = ["pkcs12", "-export", "-passin", password, "-passout", password]
        run_tool("openssl", *export, "-in", certificate, "-inkey", key, "-out", self.folder / "broker.p12")

    def _format(self) -> None:
        scram = f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        arguments = ["--config", str(self._properties), "--cluster-id", "RnVsbWFyJ3MgdGVzdHMhIQ", "--add-scram", scram]
        run_tool(*self._java, "kafka.tools.StorageTool", "format", *arguments)

    def _settings(self) -> dict[str, object]:
        security = "org.apache.kafka.common.security"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in self._addresses),
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in LISTENERS)]),
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self.folder / "broker.p12",
            "ssl.keystore.password": KEY_PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.keys / "certificate.pem",
            "ssl.client.auth": "required",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f'{security}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "log.retention.ms": -1,
            "log.index.size.max.bytes": 1 << 18,
            "log.cleaner.dedupe.buffer.size": 1 << 21,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "broker.heartbeat.interval.ms": 250,
        }
