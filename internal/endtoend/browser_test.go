package endtoend

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/events/eventstest"
)

var screenshots = flag.String("screenshots", "", "a `directory` for pictures of the pages")

type browser struct {
	t   testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1320, 1000), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser() })
	must(t, chromedp.Do(ctx))
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) open(url string) { must(b.t, chromedp.Do(b.ctx, chromedp.Navigate(url))) }

func (b browser) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	must(b.t, err)
	return result
}

// see waits until some element that matches selector shows text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf("[...document.querySelectorAll(%s)].map(e => e.textContent).join()", strconv.Quote(selector))
	for deadline := time.Now().Add(time.Minute); !strings.Contains(b.eval(script), text); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("no %q in %s on this page:\n%s", text, selector, b.eval("document.body.innerText"))
		}
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(selector))))
}

func (b browser) screenshot(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, filepath.Base(b.t.Name())+"-"+name+".png"), picture, 0o600))
	}
}

func TestFollowAJobReadItsLogAndKillIt(t *testing.T) {
	const markup = "<img src=x id=injected>"
	shared := newBrowser(t)
	inBothModes(t, func(t *testing.T, r rig, link site) {
		b := browser{t, shared.ctx}
		b.open(string(link))
		b.see("main", "Nothing is running")
		id, wait := r.background("job -D 'mapreduce.job.name=report "+markup+"' -D fs.s3a.secret.key=hunter2hunter2 gated $HOME/gate", "job_.*")
		b.see("td a", markup)
		b.screenshot("front")

		b.click("a[href$=" + id + "]")
		b.see(".node", "2 of 4 tasks")
		b.see(".node", "main.go:")
		r.write("gate", "")
		b.see(".node", "3 of 4 tasks")
		b.screenshot("job")

		b.click(".log-link")
		b.see("pre.log", "about to fail on "+markup)
		b.see("pre.error", "bad record "+markup)
		b.see(".command", "millrace.rerun.task=")
		b.screenshot("attempt")
		if b.eval("!document.getElementById('injected') && !/hunter2/.test(document.body.innerText) && !/token/.test(location.href)") != "true" {
			t.Error("the page ran a user's markup, or shows a secret")
		}
		b.click(".close")
		eventually(t, "the log to close", func() bool { return b.eval("document.querySelector('.drawer')") == "null" })

		b.eval("window.confirm = () => true")
		b.click("[data-kill]")
		b.see("h1 .badge", "killed")
		if code := wait(); code != 1 {
			t.Errorf("the killed job's exit code is %d", code)
		}
	})
	t.Run("storage", func(t *testing.T) {
		b, r := browser{t, shared.ctx}, newCluster(t, threeHosts, nil)
		link := jobsLink(r.run("start-all.sh", 0))
		r.write("in", markup)
		r.run("millrace example sort file://$HOME/in /sorted", 0)
		b.open(link.url("/storage"))
		b.see(".tile", "Healthy")
		b.see("td", "127.0.0.3:")
		b.screenshot("nodes")
		b.click("nav a[href='/files']")
		b.click("a[href$=sorted]")
		b.see("td", "_SUCCESS")
		b.screenshot("directory")
		b.click("a[href*=part-]")
		b.see("pre.preview", markup)
		b.see("td", "127.0.0.2")
		b.screenshot("file")
	})
}

// BenchmarkLargeJobPage times a browser's first view of a job of 100,000 tasks, on a new server.
func BenchmarkLargeJobPage(b *testing.B) {
	settings := map[string]string{conf.HistoryDir.Key: b.TempDir(), conf.HistoryWebPort.Key: "0"}
	c, err := conf.New(settings)
	must(b, err)
	recorder := events.NewRecorder(events.Open(c), func(err error) { b.Error(err) })
	for _, e := range eventstest.Program("job_1", 100_000, 10, eventstest.Steady) {
		recorder.Observe(e)
	}
	recorder.Close()
	browser := newBrowser(b)
	for b.Loop() {
		link, _ := newRig(b, settings).background("millrace history", linkPattern)
		browser.open(site(link).url("/jobs/job_1"))
		browser.see(".node", "100,000 of 100,000 tasks")
		_, err := chromedp.Run(browser.ctx, chromedp.CaptureScreenshot()) // It waits for the page to be painted.
		must(b, err)
	}
	browser.screenshot("page")
}
