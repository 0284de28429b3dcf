//! The player's window and its events.

use std::num::NonZeroU32;

use anyhow::{Context as _, Result, anyhow};
use cuda_video::Context;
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

use super::playback::{Cue, Playback};
use crate::files::Size;
use crate::screen::Screen;

/// How many seconds each arrow goes on or back.
const ARROWS: [(NamedKey, i8); 4] = [
    (NamedKey::ArrowLeft, -5),
    (NamedKey::ArrowRight, 5),
    (NamedKey::ArrowDown, -60),
    (NamedKey::ArrowUp, 60),
];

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
    playback: Playback,
    view: Option<View>,
    outcome: Result<()>,
}

/// Plays in a window until the clip ends or the viewer closes it. A still picture stays until it is closed.
pub(super) fn play(
    gpu: &Context,
    playback: Playback,
    shape: Size,
    first_size: Size,
    title: &str,
) -> Result<()> {
    let events =
        EventLoop::new().context("cannot open a window; without a display, use --screenshot")?;
    let mut player =
        Player { gpu, title, first_size, shape, playback, view: None, outcome: Ok(()) };
    events.run_app(&mut player)?;
    player.playback.outcome().and(player.outcome)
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
            // Without vsync the picture may tear, but plays all the same.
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
        let (Some(view), Some(frame)) = (&mut self.view, &self.playback.current) else {
            return Ok(());
        };
        let PhysicalSize { width, height } = view.window.inner_size();
        if width > 0 && height > 0 {
            view.window.resize_surface(&view.surface, &view.context);
            view.screen.draw(frame, self.shape, Size { width, height })?;
            view.surface.swap_buffers(&view.context)?;
        }
        self.playback.note_drawn();
        Ok(())
    }

    fn catch_up(&mut self, events: &ActiveEventLoop) -> Result<()> {
        match self.playback.catch_up() {
            Cue::WakeAt(time) => events.set_control_flow(ControlFlow::WaitUntil(time)),
            Cue::Rest => events.set_control_flow(ControlFlow::Wait),
            Cue::End => events.exit(),
        }
        if self.playback.is_fresh { self.draw() } else { Ok(()) }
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
                        logical_key: Key::Named(key), state: ElementState::Pressed, repeat, ..
                    },
                is_synthetic: false,
                ..
            } => match key {
                NamedKey::Escape => events.exit(),
                NamedKey::Space if !repeat => self.playback.clock.toggle_pause(),
                _ => ARROWS
                    .iter()
                    .filter(|arrow| arrow.0 == key)
                    .for_each(|arrow| self.playback.seek(arrow.1)),
            },
            WindowEvent::Resized(_) | WindowEvent::RedrawRequested => {
                let drawn = self.draw();
                self.stop_on_error(events, drawn);
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let drawn = self.catch_up(events);
        self.stop_on_error(events, drawn);
    }

    /// The GL objects must go while the display's connection is open.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.view = None;
    }
}
