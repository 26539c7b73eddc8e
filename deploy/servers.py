"""Installs, starts and stops Kafka, Redis, Mosquitto and MediaMTX on this machine's loopback address.

They are for tests and for trying Oddlane out: one node each, without passwords.
Example: python deploy/servers.py start kafka redis
"""

import argparse
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

HOME = Path(__file__).resolve().parents[1] / ".servers"
SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", str(HOME / "mediamtx" / "bin")])
HOST = "127.0.0.1"


class Unavailable(Exception):
    """A program is missing and could not be installed."""


def run(*command: object) -> None:
    try:
        subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise Unavailable(f"{command[0]} is not installed") from error
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"{command[0]} failed: {(error.stderr or error.stdout)[-500:].strip()}") from error


def debian_program(name: str, package: str) -> str:
    if not shutil.which(name, path=SEARCH_PATH):
        root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
        try:
            run(*root, "apt-get", "update")
            run(*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "--yes", package)
        except Unavailable as error:
            raise Unavailable(f"install the package {package} ({error})") from error
    return shutil.which(name, path=SEARCH_PATH) or name


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """A process with a port and a folder of its own. Its data outlive a stop."""

    usual_port: int

    def __init__(self, folder: Path, port: int | None = None, configuration: str = "") -> None:
        self.folder, self.port, self.configuration = folder, port or free_port(), configuration
        self.address = f"{HOST}:{self.port}"
        self.log, self.pid_file = folder / "log", folder / "pid"

    @staticmethod
    def install() -> list[str]:
        """Fetch what is missing, and return the start of the command line."""
        raise NotImplementedError

    def configure(self, file: Path) -> list[str]:
        """Write the configuration, and return the rest of the command line."""
        raise NotImplementedError

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def start(self) -> None:
        if self.listens():
            raise OSError(f"{self.address} is already in use")
        self.folder.mkdir(parents=True, exist_ok=True)
        command = self.install() + self.configure(self.folder / "configuration")
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        self.pid_file.write_text(str(process.pid))
        while not self.listens():
            if process.poll() is not None:
                raise OSError(f"{command[0]} did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if not self.pid_file.exists():
            return
        pid = int(self.pid_file.read_text())
        # After a reboot the number may be another program's, which would not work in our folder.
        if Path(f"/proc/{pid}/cwd").resolve() == self.folder.resolve():
            os.kill(pid, how)
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
            while Path(f"/proc/{pid}/cwd").exists():
                time.sleep(0.05)
        self.pid_file.unlink()


class Kafka(Server):
    usual_port = 9092

    @staticmethod
    def install() -> list[str]:
        java, jars = debian_program("java", "default-jre-headless"), HOME / "kafka"
        if not jars.exists():
            HOME.mkdir(exist_ok=True)
            draft = tempfile.mkdtemp(dir=HOME)
            maven = debian_program("mvn", "maven"), "--quiet", "--file", Path(__file__).with_name("pom.xml")
            run(*maven, "dependency:copy-dependencies", f"-DoutputDirectory={draft}")
            Path(draft).rename(jars)
        quick_and_small = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return [java, *quick_and_small, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*"]

    def configure(self, file: Path) -> list[str]:
        if not (self.folder / "data").exists():
            controller = f"{HOST}:{free_port()}"
            file.write_text(
                f"process.roles=broker,controller\nnode.id=1\nlog.dirs={self.folder / 'data'}\n"
                f"listeners=CLIENTS://{self.address},CONTROLLER://{controller}\n"
                f"advertised.listeners=CLIENTS://{self.address}\ncontroller.quorum.voters=1@{controller}\n"
                "listener.security.protocol.map=CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT\n"
                "inter.broker.listener.name=CLIENTS\ncontroller.listener.names=CONTROLLER\n"
                "offsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\n"
                "transaction.state.log.replication.factor=1\ntransaction.state.log.min.isr=1\n"
                "auto.create.topics.enable=false\ngroup.initial.rebalance.delay.ms=0\n"
                "group.min.session.timeout.ms=1000\nlog.cleaner.dedupe.buffer.size=8388608\n"
                f"log.index.size.max.bytes=1048576\n{self.configuration}\n"
            )
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            run(*self.install(), "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", file)
        return ["kafka.Kafka", str(file)]


class Redis(Server):
    usual_port = 6379

    @staticmethod
    def install() -> list[str]:
        return [debian_program("redis-server", "redis-server")]

    def configure(self, file: Path) -> list[str]:
        file.write_text(f"bind {HOST}\nport {self.port}\nappendonly yes\n{self.configuration}\n")
        return [str(file)]


class Mosquitto(Server):
    usual_port = 1883

    @staticmethod
    def install() -> list[str]:
        return [debian_program("mosquitto", "mosquitto")]

    def configure(self, file: Path) -> list[str]:
        file.write_text(f"listener {self.port} {HOST}\nallow_anonymous true\n{self.configuration}\n")
        return ["-c", str(file)]


class MediaMTX(Server):
    """An RTSP server. With ffmpeg publishing a recording to it, it is a camera."""

    usual_port = 8554

    @staticmethod
    def install() -> list[str]:
        debian_program("ffmpeg", "ffmpeg")
        if not shutil.which("mediamtx", path=SEARCH_PATH):
            channel = "--override-channels", "--channel", "conda-forge"
            run("micromamba", "create", "--yes", "--prefix", HOME / "mediamtx", *channel, "mediamtx")
        return [shutil.which("mediamtx", path=SEARCH_PATH) or "mediamtx"]

    def configure(self, file: Path) -> list[str]:
        others_off = "".join(f"{protocol}: false\n" for protocol in ("rtmp", "hls", "webrtc", "srt"))
        file.write_text(
            f"rtspAddress: {self.address}\nrtspTransports: [tcp]\n{others_off}"
            f"paths:\n  all_others:\n{self.configuration}\n"
        )
        return [str(file)]


SERVERS = {kind.__name__.lower(): kind for kind in (Kafka, Redis, Mosquitto, MediaMTX)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["install", "start", "stop"])
    parser.add_argument("names", nargs="*", metavar="SERVER", help=f"{', '.join(SERVERS)}; all if none")
    parser.add_argument("--data", type=Path, default=HOME / "data", help="folder for data and logs")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SERVERS):
        parser.error(f"no such server: {', '.join(unknown)}")
    failed = False
    for name in arguments.names or SERVERS:
        server = SERVERS[name](arguments.data.resolve() / name, SERVERS[name].usual_port)
        try:
            getattr(server, arguments.action)()
            print(f"{name}: {server.address if arguments.action == 'start' else 'done'}")
        except (Unavailable, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
