"""An MQTT 5 connection that mends itself, and loses nothing that was sent at least once."""

import asyncio
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streams.monitoring import Health, log
from streams.sensors.lines import MOST_BYTES
from streams.settings import Secret
from streams.topics import MAXIMUM_INPUT_BYTES, Topic
from tracking.errors import InputError

SESSION_SECONDS = 7 * 86400
MOST_WAITING = 500


def topic_name(prefix: str, topic: Topic, network: str) -> str:
    return f"{prefix}/{topic}/{network}"


class Mqtt:
    """With a `session` name, the broker keeps what comes on `topics` while this process is away."""

    def __init__(
        self, url: Secret | None, health: Health, session: str = "", topics: tuple[str, ...] = ()
    ) -> None:
        try:
            address = urlsplit(url.reveal() if url else "")
            self._port = address.port or (8883 if address.scheme == "mqtts" else 1883)
        except ValueError:
            address = urlsplit("")
        if address.scheme not in ("mqtt", "mqtts") or not address.hostname:
            raise InputError(
                "set mqtt_url under [sensors] to mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST:PORT"
            )
        self._host, self._health, self._topics, self._session = address.hostname, health, topics, session
        self._part = "mqtt in" if topics else "mqtt out"
        self._loop = asyncio.get_running_loop()
        self._unconfirmed: dict[int, asyncio.Future[ReasonCode]] = {}
        self.inbox: queue.Queue[MQTTMessage] = queue.Queue(MOST_WAITING)
        """While it is full, nothing is read from the broker. Pass each message to `acknowledge`."""
        self._client = client = Client(CallbackAPIVersion.VERSION2, session, protocol=MQTTv5, manual_ack=True)
        if address.username:
            client.username_pw_set(unquote(address.username), unquote(address.password or ""))
        if address.scheme == "mqtts":
            client.tls_set()
        client.reconnect_delay_set(1, 8)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_publish = self._received, self._published
        client.on_connect_fail = lambda *_: self._fail("no answer, or its certificate is not trusted")
        client.on_disconnect = self._disconnected

    @contextmanager
    def connected(self) -> Iterator["Mqtt"]:
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = SESSION_SECONDS if self._session else 0
        properties.MaximumPacketSize = MAXIMUM_INPUT_BYTES  # the broker drops what is larger
        self._client.connect_async(
            self._host, self._port, clean_start=not self._session, properties=properties
        )
        self._client.loop_start()
        try:
            yield self
        finally:
            self._client.on_message = self._client.on_publish = None
            self._client.disconnect()
            self.take()  # lets the client's thread end; the broker sends these again
            self._health.troubles.pop(self._part, None)

    def take(self) -> list[MQTTMessage]:
        return [self.inbox.get() for _ in range(self.inbox.qsize())]

    def acknowledge(self, message: MQTTMessage) -> None:
        self._client.ack(message.mid, message.qos)

    async def publish(self, topic: str, payload: bytes) -> None:
        """Returns once the broker has it, however long that takes."""
        confirmed = self._unconfirmed[self._client.publish(topic, payload, qos=1).mid] = (
            self._loop.create_future()
        )
        if (reason := await confirmed).is_failure:
            raise InputError(f"the MQTT broker refused a message on {topic}: {reason}")

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure:
            self._fail(reason)
            return
        self._health.recover(self._part)
        if self._topics:
            options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
            client.subscribe([(topic, options) for topic in self._topics])

    def _disconnected(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure:
            self._fail(reason)

    def _subscribed(self, _client: Client, _data: Any, _id: int, reasons: list[ReasonCode], _: Any) -> None:
        if refusals := [reason for reason in reasons if reason.is_failure]:
            self._fail(refusals[0])
        else:
            log.info("subscribed to %s", ", ".join(self._topics))

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        message.payload = message.payload[: MOST_BYTES + 1]  # enough to refuse it by
        self.inbox.put(message)

    def _published(self, _client: Client, _data: Any, number: int, reason: ReasonCode, _: Any) -> None:
        def confirm() -> None:
            with suppress(KeyError, asyncio.InvalidStateError):
                self._unconfirmed.pop(number).set_result(reason)

        self._loop.call_soon_threadsafe(confirm)

    def _fail(self, reason: object) -> None:
        self._health.fail(self._part, f"cannot use the broker at {self._host}:{self._port} ({reason})")
