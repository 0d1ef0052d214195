//! Serving HTTP/1.1, with a bound on how long any client can hold a connection without using it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Sleep;
use tokio_util::sync::CancellationToken;

/// How long a connection may be idle between requests. It is long, so that slow robots and load balancers keep theirs.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// The time allowed from the first byte of a request to the end of its headers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a write may be blocked by a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves until `stopping`, and then until the requests under way have their replies.
pub async fn serve(mut listener: TcpListener, site: Router, stopping: CancellationToken) {
    let (connections, site) = (GracefulShutdown::new(), TowerToHyperService::new(site));
    let mut http = http1::Builder::new();
    // Hyper counts the wait for a request's first byte as part of reading its headers.
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    while let Some((stream, _)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        // A reply that is written in two parts must not wait for the first to be acknowledged.
        drop(stream.set_nodelay(true));
        let (site, progress) = (site.clone(), Arc::new(AtomicU64::new(0)));
        let watched = Watched { stream, progress: progress.clone(), headers_due: None, write_due: None };
        let service = service_fn(move |request| {
            progress.fetch_add(1, Ordering::Relaxed);
            let (response, progress) = (site.call(request), progress.clone());
            async move {
                let response = response.await;
                progress.fetch_add(1, Ordering::Relaxed);
                response
            }
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(watched), service)));
    }
    drop(listener);
    connections.shutdown().await;
}

/// A connection that fails once its client has stalled in its headers, or in taking a reply.
struct Watched {
    stream: TcpStream,
    /// Goes up by one when a request's headers are complete, and again when its reply is ready. So it is even while the
    /// connection waits for headers.
    progress: Arc<AtomicU64>,
    /// The deadline for the headers of a request that has begun, with `progress` at that time. Most headers arrive in
    /// one read, so their timer is never registered.
    headers_due: Option<(u64, Timer)>,
    write_due: Option<Timer>,
}

struct Timer {
    deadline: tokio::time::Instant,
    sleep: Option<Pin<Box<Sleep>>>,
}

impl Timer {
    fn after(time: Duration) -> Self {
        Self { deadline: tokio::time::Instant::now() + time, sleep: None }
    }

    fn poll_expiry<T>(&mut self, context: &mut Context) -> Poll<io::Result<T>> {
        let sleep = self.sleep.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(self.deadline)));
        sleep.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        let progress = self.progress.load(Ordering::Relaxed);
        self.headers_due.take_if(|(since, _)| *since != progress);
        match (&read, &mut self.headers_due) {
            (Poll::Pending, Some((_, timer))) => return timer.poll_expiry(context),
            (Poll::Ready(_), due @ None) if progress.is_multiple_of(2) => {
                *due = Some((progress, Timer::after(HEADER_TIMEOUT)))
            }
            _ => {}
        }
        read
    }
}

impl AsyncWrite for Watched {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        if written.is_pending() {
            return self.write_due.get_or_insert_with(|| Timer::after(WRITE_TIMEOUT)).poll_expiry(context);
        }
        self.write_due = None;
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
