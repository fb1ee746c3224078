"""Pods under profiles, through kubectl."""

import socket
import urllib.error
import urllib.request

import pytest

from harness import SOURCE
from harness.entry_points import profile_text
from harness.images import UNUSED

SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc"]
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
PROFILES = {
    "shop": {"http": {"allow": ["GET registry.test"]}, "network": {"allow_bind": [80]}},
    "web": {
        "read": [*SYSTEM, "/var/run", "/var/log/nginx"],
        "write": ["/run", "/var/lib/nginx"],
        "deny": ["/usr/share/nginx/html/.env", "/var/run/secrets"],
    },
    "store": {"read": SYSTEM, "write": ["/data"], "limits": {"memory": "64M", "processes": 20}},
    "batch": {"read": SYSTEM},
}


def shipped(name):
    return SOURCE / f"hooks/{name}.yaml.in"


@pytest.fixture(scope="session", autouse=True)
def set_up_as_the_guide_says(cluster):
    folder = cluster.folder / "profiles"
    folder.mkdir()
    for name, keys in PROFILES.items():
        (folder / f"{name}.toml").write_text(profile_text(**keys))
    system = ["-n", "kube-system"]
    cluster.kubectl(*system, "create", "configmap", "sandlock-profiles", f"--from-file={folder}")
    for name in ("runtimeclass", "profiles-daemonset", "admission-policy"):
        cluster.kubectl("apply", "-f", shipped(name))

    def is_ready():
        return cluster.get(*system, "daemonset/sandlock-profiles")["status"]["numberReady"]

    cluster.wait(is_ready, "the profiles to reach the node")


def container(name, image, *command, **more):
    arguments = {"args": list(command)} if command else {}
    return {"name": name, "image": image, "imagePullPolicy": "Never", **arguments, **more}


def shell(name, script):
    return container(name, "busybox:stable", "sh", "-c", script)


def pod(name, profiles, *containers, **spec):
    annotations = {f"io.sandlock.{key}": value for key, value in profiles.items()}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"runtimeClassName": "sandlock", "containers": list(containers), **spec},
    }


def statuses(cluster, name):
    listed = cluster.get("pod", name)["status"].get("containerStatuses", [])
    return {status["name"]: status for status in listed}


def await_ready(cluster, name):
    def is_ready():
        return {status["ready"] for status in statuses(cluster, name).values()} == {True}

    cluster.wait(is_ready, f"the pod {name}")


def await_endings(cluster, name):
    def endings():
        found = {n: s["state"].get("terminated") for n, s in statuses(cluster, name).items()}
        return all(found.values()) and found

    return cluster.wait(endings, f"the end of the pod {name}")


@pytest.fixture(scope="module")
def shop(cluster):
    slow = {"timeoutSeconds": 60, "periodSeconds": 10, "failureThreshold": 10}
    asks = {"httpGet": {"port": 80}, **slow}
    pings = {"exec": {"command": ["redis-cli", "ping"]}, **slow}
    web = container("web", "localhost/nginx", readinessProbe=asks, livenessProbe=asks)
    store = container("store", "localhost/redis", readinessProbe=pings)
    store["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    store["resources"] = {"limits": {"memory": "256Mi"}}
    profiles = {"profile": "shop", "profile/web": "web", "profile/store": "store"}
    profiles["profile/absent"] = "missing"
    cluster.apply(pod("shop", profiles, web, store, volumes=[{"name": "data", "emptyDir": {}}]))
    await_ready(cluster, "shop")

    def execute(name, *command, **options):
        return cluster.kubectl("exec", "shop", "-c", name, "--", *command, **options)

    execute.address = cluster.get("pod", "shop")["status"]["podIP"]
    return execute


def fetch(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
    except urllib.error.HTTPError as error:
        return error.code


def test_the_pod_serves_a_request_and_logs_it(cluster, shop):
    assert fetch(f"http://{shop.address}/index.html") == b"hello\n"
    log = ["logs", "shop", "-c", "web"]
    cluster.wait(lambda: "GET /index.html" in cluster.kubectl(*log).stdout, "nginx's log")


def test_each_container_has_its_own_denials(shop):
    assert fetch(f"http://{shop.address}/.env") in (403, 500)
    script = f"cat {UNUSED}; cat {TOKEN}; touch /usr/a; touch /run/a && echo run; ls -d /data"
    assert shop("web", "sh", "-c", script, status=1).stdout == "run\n"
    assert shop("store", "sh", "-c", script).stdout == "/data\n"


def test_what_is_hidden_is_said_once_unless_it_is_denied(cluster, shop):
    def notes(name):
        lines = cluster.kubectl("logs", "shop", "-c", name).stdout.splitlines()
        return [line for line in lines if line.startswith("sandlock-oci")]

    (note,) = notes("store")
    assert "hides /run/secrets/kubernetes.io/serviceaccount;" in note
    assert notes("web") == []


@pytest.mark.parametrize("name", ["web", "store"])
def test_the_pods_network_rules_bind_each_container(shop, name):
    script = """wget -qO- http://registry.test/; wget -qO- --post-data=a http://registry.test/ 2>&1
        wget -qO- http://other.test/ || wget -qO- http://203.0.113.20/ || echo neither
        echo ping | nc localhost 6379 -w 5; md5sum /dev/.trust/ca.pem"""
    served, refused, neither, pong, ca = shop(name, "sh", "-c", script).stdout.splitlines()
    assert (served, neither, pong) == ("served", "neither", "+PONG") and "403" in refused
    assert ca == shop("web", "md5sum", "/dev/.trust/ca.pem").stdout.strip()


def test_only_the_allowed_port_is_reached_from_outside(shop):
    socket.create_connection((shop.address, 80), 30).close()
    with pytest.raises(OSError):
        socket.create_connection((shop.address, 6379), 5)


def test_exec_passes_on_input_and_the_status(cluster, shop):
    words = ["exec", "-i", "shop", "-c", "web", "--", "sh", "-c", "cat; exit 3"]
    assert cluster.kubectl(*words, input="in", status=3).stdout == "in"


def test_the_lower_memory_limit_holds_and_the_container_is_restarted(cluster, shop):
    shop("store", "sh", "-ec", "redis-cli set key value; redis-cli save")
    fill = "dd if=/dev/zero of=/dev/null count=1 bs="
    shop("store", "sh", "-c", fill + "20M")
    assert shop("store", "sh", "-c", fill + "100M", status=None).returncode != 0
    cluster.wait(lambda: statuses(cluster, "shop")["store"]["restartCount"] == 1, "the restart")
    await_ready(cluster, "shop")
    assert statuses(cluster, "shop")["store"]["lastState"]["terminated"]["exitCode"] == 137
    script = f"redis-cli get key; wget -qO- http://registry.test/; ! ls {UNUSED}"
    assert shop("store", "sh", "-c", script).stdout == "value\nserved\n"


def test_the_rules_outlast_the_container_that_came_first(cluster, shop):
    shop("web", "kill", "-QUIT", "1", status=None)
    cluster.wait(lambda: statuses(cluster, "shop")["web"]["restartCount"] == 1, "the restart")
    await_ready(cluster, "shop")
    script = "wget -qO- http://registry.test/ && ! wget -qO- http://203.0.113.20/"
    assert shop("web", "sh", "-c", script).stdout == "served\n"


def test_a_deleted_pod_leaves_nothing_on_the_node(cluster, shop):
    cluster.kubectl("delete", "pod", "shop")
    script = "ps -o args | grep -c '^sandlock-[nh]'; ls -A /state | grep -c ^.pod"
    looking = shell("look", script + "; wget -qO- http://203.0.113.20/")
    looking["volumeMounts"] = [{"name": "state", "mountPath": "/state"}]
    volumes = [{"name": "state", "hostPath": {"path": "/run/containerd/runc/k8s.io"}}]
    cluster.apply(pod("look", {}, looking, hostPID=True, restartPolicy="Never", volumes=volumes))
    await_endings(cluster, "look")
    assert cluster.kubectl("logs", "look").stdout.split() == ["0", "0", "served"]


def test_a_job_runs_under_its_profile_and_has_its_last_words(cluster):
    work = shell("work", f"! cat {TOKEN} && ! touch /a && echo done >/dev/termination-log")
    template = pod("", {"profile": "batch"}, work, restartPolicy="Never")
    spec = {"template": {key: template[key] for key in ("metadata", "spec")}, "backoffLimit": 0}
    cluster.apply(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}
    )
    cluster.wait(lambda: cluster.get("job/job")["status"].get("conditions"), "the job's end")
    assert cluster.get("job/job")["status"].get("succeeded") == 1
    (done,) = cluster.get("pods", "-l", "job-name=job")["items"]
    assert done["status"]["containerStatuses"][0]["state"]["terminated"]["message"] == "done\n"


def test_a_refusal_stops_only_its_container_and_is_described(cluster):
    profiles = {"profile/lost": "missing", "profile/wired": "shop", "explain": "true"}
    profiles["profile/told"] = "batch"
    containers = [shell(name, f"head -c0 {TOKEN}") for name in ("plain", "lost", "wired", "told")]
    cluster.apply(pod("mixed", profiles, *containers, restartPolicy="Never"))
    endings = await_endings(cluster, "mixed")
    assert [endings[each["name"]]["exitCode"] for each in containers] == [0, 128, 128, 1]
    described = cluster.kubectl("describe", "pod", "mixed").stdout
    assert "missing" in endings["lost"]["message"] and endings["lost"]["message"][-40:] in described
    assert "move this to the pod's profile" in described
    told = cluster.kubectl("logs", "mixed", "-c", "told").stdout
    assert "the container was refused the following" in told and "serviceaccount" in told


def test_the_admission_policy_requires_the_namespaces_profile(cluster):
    cluster.kubectl("create", "namespace", "strict")
    cluster.kubectl("label", "namespace", "strict", "io.sandlock.profile=batch")

    def answer(profiles, **spec):
        document = pod("a", profiles, shell("a", "true"), **spec)
        return cluster.apply(document, "-n", "strict", "--dry-run=server", status=None).stderr

    cluster.wait(lambda: "requires the annotation io.sandlock.profile: batch" in answer({}), "it")
    assert "requires the annotation" in answer({"profile": "web"})
    assert "requires runtimeClassName" in answer({"profile": "batch"}, runtimeClassName=None)
    assert answer({"profile": "batch"}) == ""
