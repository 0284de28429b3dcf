//! The player's window and its events.

use std::num::NonZeroU32;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use cuda_video::{Context, Frame};
use glutin::config::ConfigTemplateBuilder;
use glutin::context::{ContextAttributesBuilder, PossiblyCurrentContext};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, SwapInterval, WindowSurface};
use glutin_winit::{DisplayBuilder, GlWindow};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{ElementState, KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::raw_window_handle::HasWindowHandle;
use winit::window::{Window, WindowId};

use super::clock::Clock;
use crate::files::{Clip, DEFAULT_RATE, Size};
use crate::screen::Screen;

/// How soon to look again for a frame that is due but has not been read.
const RETRY: Duration = Duration::from_millis(2);

/// Fields drop in order, so the GL context is still current when the screen goes.
struct View {
    screen: Screen,
    surface: Surface<WindowSurface>,
    context: PossiblyCurrentContext,
    window: Window,
}

struct Player<'a> {
    gpu: &'a Context,
    title: &'a str,
    first_size: Size,
    shape: Size,
    frames: Receiver<Result<Frame>>,
    clock: Clock,
    current: Option<Frame>,
    next: Option<Frame>,
    taken: u64,
    /// Whether the current frame has been on the screen.
    drawn: bool,
    view: Option<View>,
    outcome: Result<()>,
}

/// Ends with the clip, or if it is one picture, when it is told to.
pub(super) fn play(
    gpu: &Context,
    frames: Receiver<Result<Frame>>,
    clip: Clip,
    first_size: Size,
    title: &str,
) -> Result<()> {
    let events =
        EventLoop::new().context("cannot open a window; without a display, use --screenshot")?;
    let (shape, clock) = (clip.display_size(), Clock::new(clip.rate.unwrap_or(DEFAULT_RATE)));
    let mut player = Player {
        gpu,
        title,
        first_size,
        shape,
        frames,
        clock,
        current: None,
        next: None,
        taken: 0,
        drawn: false,
        view: None,
        outcome: Ok(()),
    };
    events.run_app(&mut player)?;
    player.outcome
}

impl Player<'_> {
    fn open(&self, events: &ActiveEventLoop) -> Result<View> {
        let monitor = events
            .primary_monitor()
            .map(|it| it.size())
            .map(|it| Size { width: it.width, height: it.height });
        let too_small = |room: &Size| {
            room.width > 1
                && (room.width < self.first_size.width || room.height < self.first_size.height)
        };
        let size =
            monitor.filter(too_small).map_or(self.first_size, |room| self.first_size.fitted(room));
        let attributes = Window::default_attributes()
            .with_title(self.title)
            .with_inner_size(PhysicalSize::new(size.width, size.height));
        // A multisampled window cannot be the target of a stretching copy.
        let (window, config) = DisplayBuilder::new()
            .with_window_attributes(Some(attributes))
            .build(events, ConfigTemplateBuilder::new().with_alpha_size(0), |configs| {
                configs
                    .min_by_key(|config| config.num_samples())
                    .expect("glutin offers at least one")
            })
            .map_err(|error| anyhow!("cannot set up OpenGL: {error}"))?;
        let (window, display) = (window.context("no window was made")?, config.display());
        let attributes =
            ContextAttributesBuilder::new().build(Some(window.window_handle()?.as_raw()));
        // SAFETY: the window outlives its surface and context, which stays current for the screen.
        unsafe {
            let surface = display.create_window_surface(
                &config,
                &window.build_surface_attributes(Default::default())?,
            )?;
            let context = display.create_context(&config, &attributes)?.make_current(&surface)?;
            // Without it the picture may tear, but plays all the same.
            let _ = surface.set_swap_interval(&context, SwapInterval::Wait(NonZeroU32::MIN));
            Ok(View {
                screen: super::open_screen(self.gpu, |name| display.get_proc_address(name))?,
                surface,
                context,
                window,
            })
        }
    }

    fn draw(&mut self) -> Result<()> {
        let (Some(view), Some(frame)) = (&mut self.view, &self.current) else { return Ok(()) };
        let PhysicalSize { width, height } = view.window.inner_size();
        if width > 0 && height > 0 {
            view.window.resize_surface(&view.surface, &view.context);
            view.screen.draw(frame, self.shape, Size { width, height })?;
            view.surface.swap_buffers(&view.context)?;
        }
        // The first frame also compiles a kernel, which is no part of the clip's time.
        if !std::mem::replace(&mut self.drawn, true) && self.taken == 1 {
            self.clock.restart();
        }
        Ok(())
    }

    /// Takes the frames that are due; if drawing is too slow, all but the last of them are skipped.
    fn catch_up(&mut self, events: &ActiveEventLoop) -> Result<ControlFlow> {
        let flow = loop {
            if self.next.is_none() {
                match self.frames.try_recv() {
                    Ok(Ok(frame)) => self.next = Some(frame),
                    // The last good frame still has its time.
                    Ok(Err(error)) => self.outcome = Err(error),
                    Err(TryRecvError::Empty) => {
                        break ControlFlow::WaitUntil(Instant::now() + RETRY);
                    }
                    Err(TryRecvError::Disconnected) if self.taken == 1 => break ControlFlow::Wait,
                    Err(TryRecvError::Disconnected) => {}
                }
            }
            let timestamp = self.next.as_ref().and_then(Frame::timestamp);
            let Some(due) = self.clock.due(timestamp) else { break ControlFlow::Wait };
            if due > Instant::now() {
                break ControlFlow::WaitUntil(due);
            }
            if self.next.is_none() {
                events.exit();
                break ControlFlow::Wait;
            }
            (self.current, self.taken, self.drawn) = (self.next.take(), self.taken + 1, false);
            self.clock.advance(timestamp);
            if self.taken == 1 {
                break ControlFlow::Poll;
            }
        };
        if !self.drawn {
            self.draw()?;
        }
        Ok(flow)
    }

    fn stop_on_error(&mut self, events: &ActiveEventLoop, result: Result<()>) {
        if result.is_err() {
            self.outcome = std::mem::replace(&mut self.outcome, Ok(())).and(result);
            events.exit();
        }
    }
}

impl ApplicationHandler for Player<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let opened = self.open(events).map(|view| self.view = Some(view));
        self.stop_on_error(events, opened);
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::KeyboardInput {
                event:
                    KeyEvent {
                        logical_key: Key::Named(key),
                        state: ElementState::Pressed,
                        repeat: false,
                        ..
                    },
                is_synthetic: false,
                ..
            } => match key {
                NamedKey::Escape => events.exit(),
                NamedKey::Space => self.clock.toggle_pause(),
                _ => {}
            },
            WindowEvent::Resized(_) | WindowEvent::RedrawRequested => {
                let drawn = self.draw();
                self.stop_on_error(events, drawn);
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let flow = self.catch_up(events).map(|flow| events.set_control_flow(flow));
        self.stop_on_error(events, flow);
    }

    /// The GL objects must go while the display's connection is open.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.view = None;
    }
}
